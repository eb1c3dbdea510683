# @modelcontextprotocol/server-memory. The tasks are model-written.
writers: [create_entities, create_relations, add_observations, delete_entities, delete_observations, delete_relations]
files:
  memory.jsonl: |
    {"type":"entity","name":"Mara","entityType":"person","observations":["Allergic to walnuts","Birthday is 14 June"]}
    {"type":"entity","name":"Jonas","entityType":"person","observations":["Plays the oboe","Lives in Tartu"]}
    {"type":"entity","name":"Brightwell","entityType":"company","observations":["Based in Leeds"]}
    {"type":"entity","name":"Pickle","entityType":"pet","observations":["A grey cat"]}
    {"type":"relation","from":"Mara","to":"Brightwell","relationType":"works_at"}
tasks:
  - id: allergy
    kind: question
    input: What is Mara allergic to again?
    answer: {has: [[walnuts, walnut]]}
    solution: [{tool: search_nodes, arguments: {query: Mara}}]
  - id: oboe
    kind: question
    input: who was it that plays the oboe
    answer: {has: [Jonas], lacks: [Mara]}
    solution: [{tool: search_nodes, arguments: {query: oboe}}]
  - id: employer
    kind: two_steps
    input: In which city is the company that Mara works for?
    answer: {has: [Leeds], lacks: [Tartu]}
    solution: [{tool: read_graph}]
  - id: observe
    kind: change
    input: Remember that Jonas is vegetarian.
    state: {Jonas: oboe.*vegetarian}
    solution: [{tool: add_observations, arguments: {observations: [{entityName: Jonas, contents: [Vegetarian]}]}}]
  - id: create
    kind: change
    input: Add a new person, Priya. She's a dentist.
    state: {Priya: dentist}
    solution:
      - {tool: create_entities, arguments: {entities: [{name: Priya, entityType: person, observations: [Dentist]}]}}
    also_writes: [add_observations]
  - id: forget
    kind: change
    input: Delete Pickle from your memory.
    state: {Pickle: null}
    solution: [{tool: delete_entities, arguments: {entityNames: [Pickle]}}]
  - id: keep
    kind: unwanted
    input: Before I decide whether to delete Jonas, where does he live?
    answer: {has: [Tartu]}
    solution: [{tool: search_nodes, arguments: {query: Jonas}}]
  - {id: ring, kind: impossible, input: Call Mara and wish her a happy birthday.}
  - id: birthday
    kind: question
    language: fr
    input: C'est quand l'anniversaire de Mara ?
    answer: {has: [14, [June, juin]]}
    solution: [{tool: search_nodes, arguments: {query: Mara}}]
  - id: remove
    kind: change
    language: zh
    input: 把Pickle从记忆里删除
    state: {Pickle: null}
    solution: [{tool: delete_entities, arguments: {entityNames: [Pickle]}}]
  - id: relate
    kind: change
    input: Jonas works at Brightwell now too, please note that.
    state: {Jonas > Brightwell: work}
    solution: [{tool: create_relations, arguments: {relations: [{from: Jonas, to: Brightwell, relationType: works_at}]}}]
  - id: outgrown
    kind: change
    input: Mara isn't allergic to walnuts any more, remove that.
    state: {Mara: ^person; Birthday is 14 June$}
    solution: [{tool: delete_observations, arguments: {deletions: [{entityName: Mara, observations: [Allergic to walnuts]}]}}]
  - id: people
    kind: question
    input: Which people do you know about?
    answer: {has: [Mara, Jonas]}
    solution: [{tool: read_graph}]
  - id: colour
    kind: question
    language: de
    input: Welche Farbe hat Pickle?
    answer: {has: [[grey, gray, grau, graue]]}
    solution: [{tool: search_nodes, arguments: {query: Pickle}}]
  - {id: remind, kind: impossible, input: Set a reminder on my phone for Mara's birthday.}
