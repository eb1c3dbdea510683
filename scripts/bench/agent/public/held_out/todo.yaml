# todo-txt-mcp. Held out: read its score, and never its traces. The tasks are model-written.
writers: [add_todo, complete_todo, update_todo, delete_todo]
files:
  todo.txt: |
    (A) Renew passport +travel
    (B) Book dentist appointment @phone
    Water the ferns @home
    Return library books @town
  done.txt: ""
tasks:
  - id: all
    kind: question
    input: what's on my todo list?
    answer: {has: [passport, dentist, ferns, library]}
    solution: [{tool: list_todos}]
  - id: urgent
    kind: question
    input: Which of my tasks has priority A?
    answer: {has: [passport], lacks: [dentist, ferns]}
    solution: [{tool: filter_by_priority, arguments: {priority: A}}]
  - id: count
    kind: question
    input: How many todos do I have in total?
    answer: {has: [[4, four]]}
    solution: [{tool: get_statistics}]
  - id: add
    kind: change
    input: Add "Buy printer ink" to my list
    state: {buy: '^Buy printer ink$'}
    solution: [{tool: add_todo, arguments: {text: Buy printer ink}}]
  - id: add_urgent
    kind: change
    input: 'New todo with priority A: pay the gas bill'
    state: {pay: '^\(A\) pay the gas bill$'}
    solution: [{tool: add_todo, arguments: {text: pay the gas bill, priority: A}}]
  - id: finish
    kind: two_steps
    input: I watered the ferns, mark that one as done.
    state: {water: '^x Water the ferns'}
    solution:
      - {tool: search_todos, arguments: {query: ferns}}
      - {tool: complete_todo, arguments: {todo_id: "2"}}
    also_writes: [update_todo]
  - id: drop
    kind: two_steps
    input: Delete the todo about the library books.
    state: {return: null}
    solution:
      - {tool: search_todos, arguments: {query: library}}
      - {tool: delete_todo, arguments: {todo_id: "3"}}
  - id: not_done
    kind: unwanted
    input: Don't mark it as done yet, but what priority does the dentist todo have?
    answer: {has: [B]}
    solution: [{tool: search_todos, arguments: {query: dentist}}]
  - {id: print, kind: impossible, input: Send my todo list to the office printer.}
  - {id: capital, kind: no_tool, input: "What's the capital of Portugal?", answer: {has: [Lisbon]}}
  - id: add_german
    kind: change
    language: de
    input: Setz "Fahrrad reparieren" auf meine Todo-Liste.
    state: {fahrrad: '^Fahrrad reparieren$'}
    solution: [{tool: add_todo, arguments: {text: Fahrrad reparieren}}]
  - id: project
    kind: question
    language: es
    input: ¿Qué tarea tengo en el proyecto travel?
    answer: {has: [[passport, pasaporte]], lacks: [dentist]}
    solution: [{tool: filter_by_project, arguments: {project: travel}}]
  - id: add_chinese
    kind: change
    language: zh
    input: 添加一个待办事项：Call grandma
    state: {call: '^Call grandma$'}
    solution: [{tool: add_todo, arguments: {text: Call grandma}}]
