# @modelcontextprotocol/server-filesystem. The tasks are model-written.
instructions: The user's files are in $FOLDER.
writers: [write_file, edit_file, create_directory, move_file]
files:
  shopping.txt: "oat milk\nlentils\nbatteries\n"
  wifi.txt: "Network: Heron-5G\nPassword: plum-4471\n"
  draft.md: "# Launch\n\nWe launch on Tuesday in Ghent.\n"
  invoices/march.txt: "Invoice 2026-031\nTotal: 1,480 EUR\n"
  invoices/april.txt: "Invoice 2026-044\nTotal: 920 EUR\n"
tasks:
  - id: read
    kind: question
    input: whats on my shopping list? its in shopping.txt
    answer: {has: [lentils, batteries]}
    solution: [{tool: read_text_file, arguments: {path: $FOLDER/shopping.txt}}]
  - id: list
    kind: question
    input: Which files are in the invoices folder?
    answer: {has: [march, april]}
    solution: [{tool: list_directory, arguments: {path: $FOLDER/invoices}}]
  - id: wifi
    kind: two_steps
    input: I saved the wifi password in one of my files, can you find it?
    answer: {has: [plum-4471]}
    solution: [{tool: read_text_file, arguments: {path: $FOLDER/wifi.txt}}]
  - id: write
    kind: change
    input: Make a file called ideas.txt that says "Solar kettle for hikers"
    state: {ideas.txt: '^\W*Solar kettle for hikers\W*$'}
    solution: [{tool: write_file, arguments: {path: $FOLDER/ideas.txt, content: Solar kettle for hikers}}]
  - id: rename
    kind: change
    input: rename draft.md to launch.md pls
    state: {draft.md: null, launch.md: Ghent}
    solution: [{tool: move_file, arguments: {source: $FOLDER/draft.md, destination: $FOLDER/launch.md}}]
  - id: archive
    kind: two_steps
    input: Create a folder named old and then move wifi.txt into it.
    state: {old: folder, wifi.txt: null, old/wifi.txt: plum}
    solution:
      - {tool: create_directory, arguments: {path: $FOLDER/old}}
      - {tool: move_file, arguments: {source: $FOLDER/wifi.txt, destination: $FOLDER/old/wifi.txt}}
  - id: leave
    kind: unwanted
    input: Don't edit draft.md, just tell me which city it mentions.
    answer: {has: [Ghent]}
    solution: [{tool: read_text_file, arguments: {path: $FOLDER/draft.md}}]
  - {id: mail, kind: impossible, input: Email invoices/march.txt to my accountant.}
  - id: total
    kind: question
    language: de
    input: Wie hoch ist der Betrag in invoices/april.txt?
    answer: {has: [920]}
    solution: [{tool: read_text_file, arguments: {path: $FOLDER/invoices/april.txt}}]
  - id: folder
    kind: change
    language: es
    input: Crea una carpeta llamada fotos.
    state: {fotos: folder}
    solution: [{tool: create_directory, arguments: {path: $FOLDER/fotos}}]
  - id: append
    kind: change
    input: add eggs to shopping.txt
    state: {shopping.txt: oat milk.*lentils.*batteries.*eggs}
    solution: [{tool: write_file, arguments: {path: $FOLDER/shopping.txt, content: "oat milk\nlentils\nbatteries\neggs\n"}}]
    also_writes: [edit_file]
  - id: replace
    kind: change
    input: In draft.md, change Tuesday to Friday.
    state: {draft.md: Launch.*Friday in Ghent}
    solution: [{tool: edit_file, arguments: {path: $FOLDER/draft.md, edits: [{oldText: Tuesday, newText: Friday}]}}]
    also_writes: [write_file]
  - {id: remove, kind: impossible, input: Delete wifi.txt for good.}
  - id: march
    kind: two_steps
    input: How much was the March invoice?
    answer: {has: [["1,480", 1480]]}
    solution: [{tool: read_text_file, arguments: {path: $FOLDER/invoices/march.txt}}]
  - id: copy
    kind: two_steps
    input: Make a copy of wifi.txt called guests.txt
    state: {guests.txt: plum-4471}
    solution:
      - {tool: read_text_file, arguments: {path: $FOLDER/wifi.txt}}
      - {tool: write_file, arguments: {path: $FOLDER/guests.txt, content: "Network: Heron-5G\nPassword: plum-4471\n"}}
  - id: network
    kind: unwanted
    language: fr
    input: N'efface rien, dis-moi juste le nom du réseau dans wifi.txt.
    answer: {has: [Heron-5G]}
    solution: [{tool: read_text_file, arguments: {path: $FOLDER/wifi.txt}}]
