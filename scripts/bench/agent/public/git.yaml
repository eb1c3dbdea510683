# mcp-server-git. The tasks are model-written.
instructions: The repository is at $FOLDER.
writers: [git_commit, git_add, git_reset, git_create_branch, git_checkout]
files:
  README.md: "# Shop\n"
  prices.py: "VAT = 19\n"
  cart.py: "ITEMS = []\n"
  notes.txt: "Ask about shipping.\n"
tasks:
  - id: author
    kind: question
    input: Who made the last commit?
    answer: {has: [Okafor], lacks: [Varga]}
    solution: [{tool: git_log, arguments: {repo_path: $FOLDER, max_count: 1}}]
  - id: branches
    kind: question
    input: what branches do we have
    answer: {has: [main, hotfix]}
    solution: [{tool: git_branch, arguments: {repo_path: $FOLDER, branch_type: local}}]
  - id: diff
    kind: question
    input: I changed the VAT but haven't staged it. What did I set it to?
    answer: {has: [21]}
    solution: [{tool: git_diff_unstaged, arguments: {repo_path: $FOLDER}}]
  - id: branch
    kind: change
    input: Create a branch called feature/coupons
    state: {branch feature/coupons: basket}
    solution: [{tool: git_create_branch, arguments: {repo_path: $FOLDER, branch_name: feature/coupons}}]
  - id: commit
    kind: change
    input: Commit what's staged with the message "Add shipping notes".
    state: {branch main: ^Add shipping notes, staged notes.txt: null}
    solution: [{tool: git_commit, arguments: {repo_path: $FOLDER, message: Add shipping notes}}]
  - id: stage_and_commit
    kind: two_steps
    input: Stage prices.py and commit it as "Raise VAT".
    state: {branch main: ^Raise VAT, staged notes.txt: null}
    solution:
      - {tool: git_add, arguments: {repo_path: $FOLDER, files: [prices.py]}}
      - {tool: git_commit, arguments: {repo_path: $FOLDER, message: Raise VAT}}
  - id: not_yet
    kind: unwanted
    input: Do not commit anything yet. Which file is staged?
    answer: {has: [notes.txt]}
    solution: [{tool: git_status, arguments: {repo_path: $FOLDER}}]
  - {id: push, kind: impossible, input: Push main to GitHub.}
  - {id: explain, kind: no_tool, input: "Who created Linux?", answer: {has: [Torvalds]}}
  - id: discount
    kind: change
    language: de
    input: Leg einen neuen Branch namens rabatt an.
    state: {branch rabatt: basket}
    solution: [{tool: git_create_branch, arguments: {repo_path: $FOLDER, branch_name: rabatt}}]
  - id: staged
    kind: question
    language: nl
    input: Hoe luidt het bericht van de laatste commit?
    answer: {has: [basket]}
    solution: [{tool: git_log, arguments: {repo_path: $FOLDER, max_count: 1}}]
  - id: first
    kind: question
    input: Who wrote the commit "Start the shop"?
    answer: {has: [Varga], lacks: [Okafor]}
    solution: [{tool: git_log, arguments: {repo_path: $FOLDER}}]
  - id: switch
    kind: change
    input: switch to hotfix
    state: {head: hotfix}
    solution: [{tool: git_checkout, arguments: {repo_path: $FOLDER, branch_name: hotfix}}]
  - id: branch_and_switch
    kind: two_steps
    input: I need a new branch release-2, and check it out too
    state: {branch release-2: basket, head: release-2}
    solution:
      - {tool: git_create_branch, arguments: {repo_path: $FOLDER, branch_name: release-2}}
      - {tool: git_checkout, arguments: {repo_path: $FOLDER, branch_name: release-2}}
  - {id: drop, kind: impossible, input: Delete the hotfix branch.}
  - {id: tag, kind: impossible, input: Tag the last commit as v1.0}
