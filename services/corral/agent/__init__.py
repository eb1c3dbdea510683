"""The agent service: runs, their sessions, and the agents that they are made from.

`setup` makes a run of a request. `run` carries it out, asking `decisions` what comes next and `turn` what to
make of each model reply. `state` holds the values that they share, and `storage` keeps them.
"""
