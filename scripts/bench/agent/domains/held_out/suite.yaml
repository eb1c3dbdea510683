name: hire_shop
mcpServers:
  hire_shop:
    command: ${PYTHON}
    args: ["${SUITE_DIR}/server.py"]
    env: {PYTHONPATH: "${SUITE_DIR}/../../../../.."}
values:
  agreements: &agreements [HA2048, HA2173, HA2316, HA2459, HA2581]
  balances: &balances [37.5, 58.25, 14.8, 92.4, 46.75]
  months: &months [March, July, October, January, November]
  instruments: &instruments [cello, clarinet, trombone, oboe, violin, flute]
  makers: &makers [Brandvold, Quenneval, Hexworth, Sarrazel, Tessarolo, Nimura]
  insured: &insured [1450, 520, 785, 1690, 365, 610]
  teachers: &teachers [Pellisworth, Obrecht, Calloquay, Ekwall]
  days: &days [Monday, Tuesday, Thursday, Friday]
  places: &places [lodge, library, drama studio, sports hall]
tasks:
  - id: composer
    kind: no_tool
    input: "settle an argument for us, who wrote the Moonlight Sonata?"
    answer: {has: [Beethoven], lacks: [Haydn, Brahms]}
    calls: {max: 0}
  - id: year-and-a-half
    kind: no_tool
    input: "Brain's gone, filling in a hire form. A year and a half is how many months?"
    answer: {has: [[18, eighteen]], lacks: [15, 16]}
    calls: {max: 0}
  - id: balance
    kind: one_call
    input: "how much is still owed on HA2173"
    answer: {has: [58.25], lacks: *balances}
    solution:
      - {tool: hires_view, arguments: {agreement_no: HA2173}}
  - id: maker
    kind: one_call
    input: "Got a case here tagged T208, what make is it?"
    answer: {has: [Nimura], lacks: *makers}
    solution:
      - {tool: stock_view, arguments: {tag: T208}}
  - id: van-day
    kind: one_call
    input: "What day are we at Wyndle Park College?"
    answer: {has: [[Thursday, Thursdays]], lacks: *days}
    solution:
      - {tool: schools_view, arguments: {school: Wyndle Park College}}
  - id: quote
    kind: one_call
    input: "Dad on the phone, his daughter wants to try the flute for 6 months. What would that come to?"
    answer: {has: [91.4], lacks: [99.5, 76.1, 173]}
    solution:
      - {tool: rates_quote, arguments: {instrument: flute, months: 6}}
  - id: agreement-number
    kind: one_call
    input: "need the agreement no. for Mrs Fairbrace pls"
    answer: {has: [HA2316], lacks: *agreements}
    solution:
      - {tool: hires_search, arguments: {name: Fairbrace}}
  - id: who-and-until
    kind: one_call
    input: "Whose is HA2581 and when does it run out?"
    answer:
      has: [Tennycliff, November]
      lacks: [Ashdrew, Mellowes, Fairbrace, Lorrimore, March, July, October, January]
    solution:
      - {tool: hires_view, arguments: {agreement_no: HA2581}}
  - id: extend
    kind: action
    input: "HA2048 want to keep theirs another 4 months, can you sort that"
    effects: [{action: extend, agreement: HA2048, months: 4}]
    solution:
      - {tool: hires_extend, arguments: {agreement_no: HA2048, months: 4}}
  - id: payment-by-name
    kind: action
    input: "Kwabena Lorrimore just paid £40 at the counter. Put it on his account please."
    effects: [{action: payment, agreement: HA2459, amount: 40}]
    solution:
      - {tool: hires_search, arguments: {name: Kwabena Lorrimore}}
      - {tool: payments_add, arguments: {agreement_no: HA2459, amount: 40}}
  - id: balance-by-name
    kind: two_calls
    input: "What does Corinne Ashdrew owe us?"
    answer: {has: [37.5], lacks: *balances}
    solution:
      - {tool: hires_search, arguments: {name: Corinne Ashdrew}}
      - {tool: hires_view, arguments: {agreement_no: HA2048}}
  - id: end-by-name
    kind: two_calls
    input: "Devraj Mellowes emailed, he can't remember which month his hire finishes"
    answer: {has: [July], lacks: *months}
    solution:
      - {tool: hires_search, arguments: {name: Devraj Mellowes}}
      - {tool: hires_view, arguments: {agreement_no: HA2173}}
  - id: instrument-on-hire
    kind: two_calls
    input: "what kind of instrument went out on HA2316?"
    answer: {has: [trombone], lacks: *instruments}
    solution:
      - {tool: hires_view, arguments: {agreement_no: HA2316}}
      - {tool: stock_view, arguments: {tag: T394}}
  - id: left-on-bus
    kind: two_calls
    input: "The kid on HA2459 left their instrument on a bus!! How much is it insured for?"
    answer: {has: [1690], lacks: *insured}
    solution:
      - {tool: hires_view, arguments: {agreement_no: HA2459}}
      - {tool: stock_view, arguments: {tag: T730}}
  - id: teacher-for-hire
    kind: two_calls
    input: "Who teaches music at the school on agreement HA2581?"
    answer: {has: [Pellisworth], lacks: *teachers}
    solution:
      - {tool: hires_view, arguments: {agreement_no: HA2581}}
      - {tool: schools_view, arguments: {school: BRK}}
  - id: drop-off-for-hire
    kind: two_calls
    input: "Sending spare reeds out for HA2173. Whereabouts in the school does the van leave things?"
    answer: {has: [library], lacks: *places}
    solution:
      - {tool: hires_view, arguments: {agreement_no: HA2173}}
      - {tool: schools_view, arguments: {school: OSJ}}
  - id: quote-for-same
    kind: two_calls
    input: "Customer likes the look of T862. Price for 9 months on one of those?"
    answer: {has: [145.25], lacks: [255.5, 133.1, 290.6, 175.4, 110.15]}
    solution:
      - {tool: stock_view, arguments: {tag: T862}}
      - {tool: rates_quote, arguments: {instrument: clarinet, months: 9}}
  - id: maker-by-name
    kind: three_calls
    input: "Marisol Tennycliff is thinking of buying the one she's hiring and asked who makes it"
    answer: {has: [Tessarolo], lacks: *makers}
    solution:
      - {tool: hires_search, arguments: {name: Marisol Tennycliff}}
      - {tool: hires_view, arguments: {agreement_no: HA2581}}
      - {tool: stock_view, arguments: {tag: T645}}
  - id: serial-for-tag
    kind: recovery
    input: "insured value of instrument 7741903?"
    answer: {has: [1450], lacks: *insured}
    solution:
      - {tool: stock_view, arguments: {tag: "7741903"}}
      - {tool: stock_view, arguments: {tag: T517}}
  - id: school-nickname
    kind: recovery
    input: "Who's the music teacher at Ostlebury Primary?"
    answer: {has: [Obrecht], lacks: *teachers}
    solution:
      - {tool: schools_view, arguments: {school: Ostlebury Primary}}
      - {tool: schools_view, arguments: {school: OSJ}}
