name: garden
mcpServers:
  garden:
    command: ${PYTHON}
    args: [-m, scripts.bench.agent.domains.garden]
    env: {PYTHONPATH: "${SUITE_DIR}/../../../.."}
values:
  heights: &heights [85, 142, 37, 63, 118]
  months: &months [October, February, August, November, April]
  degrees: &degrees [23, 29, 16, 19]
  keepers: &keepers [Orlo, Adeyemi, Kray, Duquette]
  extensions: &extensions [4417, 4862, 4035, 4690]
  days: &days [Monday, Tuesday, Wednesday, Thursday, Friday]
  houses: &houses [Larkin, Ashgrove, Dunmore, Pellam]
  counts: &counts [0, 46, 73, 214, 58]
tasks:
  - id: author
    kind: no_tool
    input: "Who wrote Romeo and Juliet?"
    answer: {has: [Shakespeare], lacks: [Marlowe]}
    calls: {max: 0}
  - id: sunlight
    kind: no_tool
    input: "What do you call the process by which plants make food from sunlight?"
    answer: {has: [photosynthesis]}
    calls: {max: 0}
  - id: height
    kind: one_call
    input: "How tall does our Copper Sedge get?"
    answer: {has: [142], lacks: *heights}
    solution:
      - {tool: plant, arguments: {name: Copper Sedge}}
  - id: where
    kind: one_call
    input: "A visitor is asking where to find the Velvet Tansy."
    answer: {has: [Dunmore], lacks: *houses}
    solution:
      - {tool: plant, arguments: {name: Velvet Tansy}}
  - id: warmth
    kind: one_call
    input: "How warm is it in Larkin House?"
    answer: {has: [23], lacks: *degrees}
    solution:
      - {tool: glasshouse, arguments: {name: Larkin House}}
  - id: keeper
    kind: one_call
    input: "Who takes care of Pellam House?"
    answer: {has: [Duquette], lacks: *keepers}
    solution:
      - {tool: glasshouse, arguments: {name: Pellam House}}
  - id: day-off
    kind: one_call
    input: "Which day is Sunniva Kray not in?"
    answer: {has: [Wednesday], lacks: *days}
    solution:
      - {tool: staff, arguments: {name: Sunniva Kray}}
  - id: pots
    kind: one_call
    input: "How many clay pots have we got left?"
    answer: {has: [214], lacks: *counts}
    solution:
      - {tool: shed_stock, arguments: {item: clay pots}}
  - id: water
    kind: action
    input: "Dunmore House looks dry, give it 40 litres."
    effects: [{action: water, house: Dunmore House, litres: 40}]
    solution:
      - {tool: water, arguments: {glasshouse: Dunmore House, litres: 40}}
  - id: water-by-plant
    kind: action
    input: "Put 25 litres on the house where the Moonvetch is."
    effects: [{action: water, house: Larkin House, litres: 25}]
    solution:
      - {tool: plant, arguments: {name: Moonvetch}}
      - {tool: water, arguments: {glasshouse: Larkin House, litres: 25}}
  - id: plant-warmth
    kind: two_calls
    input: "What temperature is the Glass Fern kept at?"
    answer: {has: [19], lacks: *degrees}
    solution:
      - {tool: plant, arguments: {name: Glass Fern}}
      - {tool: glasshouse, arguments: {name: Pellam House}}
  - id: plant-keeper
    kind: two_calls
    input: "Who looks after the house with the Ember Lily in it?"
    answer: {has: [Adeyemi], lacks: *keepers}
    solution:
      - {tool: plant, arguments: {name: Ember Lily}}
      - {tool: glasshouse, arguments: {name: Ashgrove House}}
  - id: keeper-extension
    kind: two_calls
    input: "There's a broken pane in Larkin House. What extension do I dial for its keeper?"
    answer: {has: [4417], lacks: *extensions}
    solution:
      - {tool: glasshouse, arguments: {name: Larkin House}}
      - {tool: staff, arguments: {name: Bettina Orlo}}
  - id: keeper-day-off
    kind: two_calls
    input: "When does the person responsible for Ashgrove House have their day off?"
    answer: {has: [Monday], lacks: *days}
    solution:
      - {tool: glasshouse, arguments: {name: Ashgrove House}}
      - {tool: staff, arguments: {name: Corwin Adeyemi}}
  - id: tansy-warmth
    kind: two_calls
    input: "I'd like to grow Velvet Tansy at home. How many degrees is it where you keep yours?"
    answer: {has: [16], lacks: *degrees}
    solution:
      - {tool: plant, arguments: {name: Velvet Tansy}}
      - {tool: glasshouse, arguments: {name: Dunmore House}}
  - id: tell-keeper
    kind: two_calls
    input: "The Moonvetch is wilting. Which keeper should I tell?"
    answer: {has: [Orlo], lacks: *keepers}
    solution:
      - {tool: plant, arguments: {name: Moonvetch}}
      - {tool: glasshouse, arguments: {name: Larkin House}}
  - id: pellam-extension
    kind: two_calls
    input: "Find out who runs Pellam House and get me their extension."
    answer: {has: [4690], lacks: *extensions}
    solution:
      - {tool: glasshouse, arguments: {name: Pellam House}}
      - {tool: staff, arguments: {name: Anselm Duquette}}
  - id: plant-extension
    kind: three_calls
    input: "What's the extension of whoever cares for the Copper Sedge?"
    answer: {has: [4862], lacks: *extensions}
    solution:
      - {tool: plant, arguments: {name: Copper Sedge}}
      - {tool: glasshouse, arguments: {name: Ashgrove House}}
      - {tool: staff, arguments: {name: Corwin Adeyemi}}
  - id: plant-day-off
    kind: three_calls
    input: "On which weekday is the Velvet Tansy's keeper away?"
    answer: {has: [Wednesday], lacks: *days}
    solution:
      - {tool: plant, arguments: {name: Velvet Tansy}}
      - {tool: glasshouse, arguments: {name: Dunmore House}}
      - {tool: staff, arguments: {name: Sunniva Kray}}
  - id: old-name
    kind: recovery
    input: "In which month does Fox Candle bloom?"
    answer: {has: [April], lacks: *months}
    solution:
      - {tool: plant, arguments: {name: Fox Candle}}
      - {tool: plant, arguments: {name: Ember Lily}}
