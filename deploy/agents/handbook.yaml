# Answers from the team's documents, and says where the answer stands.
#   corral knowledge add handbook FOLDER
#   corral agents put deploy/agents/handbook.yaml
#   corral run --agent handbook "How many days of leave do I have?"
description: Answers questions about our rules and procedures, from the handbook.
instructions: |
  Search the handbook before you answer, and use only what you find.
  Answer in at most three sentences, and then name the document.
  If the handbook does not say, say so.
collections: [handbook]
tools: []               # the search comes with `collections`, and it needs nothing else
options: {temperature: 0}
limits: {max_steps: 12}
