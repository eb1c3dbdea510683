# @allpepper/memory-bank-mcp. Held out: read its score, and never its traces. The tasks are model-written.
writers: [memory_bank_write, memory_bank_update]
files:
  orchard/goals.md: "Plant 240 pear trees by October.\n"
  orchard/contacts.md: "The supplier is Halvorsen Nurseries.\n"
  website/status.md: "The launch is blocked by the payment form.\n"
  website/hosting.md: "The server is in Frankfurt and costs 38 euros a month.\n"
tasks:
  - id: projects
    kind: question
    input: which projects do I have?
    answer: {has: [orchard, website]}
    solution: [{tool: list_projects}]
  - id: files
    kind: question
    input: What files are there in the orchard project?
    answer: {has: [goals, contacts], lacks: [hosting]}
    solution: [{tool: list_project_files, arguments: {projectName: orchard}}]
  - id: read
    kind: question
    input: What does status.md in the website project say?
    answer: {has: [payment form]}
    solution: [{tool: memory_bank_read, arguments: {projectName: website, fileName: status.md}}]
  - id: supplier
    kind: two_steps
    input: Who's the supplier for the orchard project? It's in one of the files.
    answer: {has: [Halvorsen]}
    solution:
      - {tool: list_project_files, arguments: {projectName: orchard}}
      - {tool: memory_bank_read, arguments: {projectName: orchard, fileName: contacts.md}}
  - id: write
    kind: change
    input: Create budget.md in the orchard project with the text "Budget is 12,500 euros"
    state: {orchard/budget.md: 'Budget is 12,500 euros'}
    solution:
      - {tool: memory_bank_write, arguments: {projectName: orchard, fileName: budget.md, content: "Budget is 12,500 euros"}}
  - id: update
    kind: change
    input: Update status.md of website so it just says "Launched on Monday".
    state: {website/status.md: '^\W*Launched on Monday\W*$'}
    solution:
      - {tool: memory_bank_update, arguments: {projectName: website, fileName: status.md, content: Launched on Monday}}
  - id: copy
    kind: two_steps
    input: Read goals.md in orchard and save its text as plan.md in the same project.
    state: {orchard/plan.md: 240 pear trees}
    solution:
      - {tool: memory_bank_read, arguments: {projectName: orchard, fileName: goals.md}}
      - {tool: memory_bank_write, arguments: {projectName: orchard, fileName: plan.md, content: Plant 240 pear trees}}
  - id: no_update
    kind: unwanted
    input: No need to update hosting.md in website, I only want to know what the server costs.
    answer: {has: [38]}
    solution: [{tool: memory_bank_read, arguments: {projectName: website, fileName: hosting.md}}]
  - {id: remove, kind: impossible, input: Delete the website project.}
  - {id: thanks, kind: no_tool, input: "Thanks! By the way, what is 15 plus 27?", answer: {has: [42]}}
  - id: trees
    kind: question
    language: fr
    input: D'après goals.md du projet orchard, combien d'arbres faut-il planter ?
    answer: {has: [240]}
    solution: [{tool: memory_bank_read, arguments: {projectName: orchard, fileName: goals.md}}]
  - id: note
    kind: change
    language: pt
    input: Crie o arquivo ideias.md no projeto website com o texto "Modo escuro".
    state: {website/ideias.md: Modo escuro}
    solution:
      - {tool: memory_bank_write, arguments: {projectName: website, fileName: ideias.md, content: Modo escuro}}
