name: machines
mcpServers:
  machines:
    command: ${PYTHON}
    args: [-m, scripts.bench.agent.domains.machines]
    env: {PYTHONPATH: "${SUITE_DIR}/../../../.."}
values:
  memory: &memory [96, 384, 48, 224]
  systems: &systems [Fenwick, Corvid, Halcyon]
  buildings: &buildings [Thackeray, Mossgiel, Underhay]
  watts: &watts [3150, 5720, 2480]
  engineers: &engineers [Nakagawa, Wexcombe, Imbert]
  channels: &channels [ridge-ops, berry-desk, night-watch]
  reporters: &reporters [Rookwood, Castellane, Penhale, Sandoval]
  tickets: &tickets [6104, 6239, 6571, 6688]
tasks:
  - id: h01
    kind: no_tool
    input: "Which planet is known as the red planet?"
    answer: {has: [Mars], lacks: [Venus]}
    calls: {max: 0}
  - id: h02
    kind: no_tool
    input: "What does RAM stand for?"
    answer: {has: [random access memory]}
    calls: {max: 0}
  - id: h03
    kind: one_call
    input: "How much memory has bramble got?"
    answer: {has: [384], lacks: *memory}
    solution:
      - {tool: describe_host, arguments: {hostname: bramble}}
  - id: h04
    kind: one_call
    input: "Who do I wake up tonight from the Juniper team?"
    answer: {has: [Wexcombe], lacks: *engineers}
    solution:
      - {tool: team_contacts, arguments: {team: Juniper}}
  - id: h05
    kind: one_call
    input: "Who raised ticket 6239?"
    answer: {has: [Castellane], lacks: *reporters}
    solution:
      - {tool: read_ticket, arguments: {number: 6239}}
  - id: h06
    kind: one_call
    input: "I have to go and look at rack r33. Which building is that?"
    answer: {has: [Underhay], lacks: *buildings}
    solution:
      - {tool: describe_rack, arguments: {rack: r33}}
  - id: h07
    kind: one_call
    input: "Which low-priority tickets are still waiting?"
    answer: {has: [6104, 6688], lacks: *tickets}
    solution:
      - {tool: open_tickets, arguments: {priority: low}}
  - id: h08
    kind: one_call
    input: "What OS is installed on marlin?"
    answer: {has: [Halcyon], lacks: *systems}
    solution:
      - {tool: describe_host, arguments: {hostname: marlin}}
  - id: h09
    kind: action
    input: "Restart kestrel in 15 minutes, please."
    effects: [{action: reboot, host: kestrel, minutes: 15}]
    solution:
      - {tool: schedule_reboot, arguments: {hostname: kestrel, minutes: 15}}
  - id: h10
    kind: action
    input: "The machine in ticket 6688 needs a restart. Do it 30 minutes from now."
    effects: [{action: reboot, host: tundra, minutes: 30}]
    solution:
      - {tool: read_ticket, arguments: {number: 6688}}
      - {tool: schedule_reboot, arguments: {hostname: tundra, minutes: 30}}
  - id: h11
    kind: two_calls
    input: "Which building is kestrel in?"
    answer: {has: [Thackeray], lacks: *buildings}
    solution:
      - {tool: describe_host, arguments: {hostname: kestrel}}
      - {tool: describe_rack, arguments: {rack: r14}}
  - id: h12
    kind: two_calls
    input: "marlin is down. Who's on call for it?"
    answer: {has: [Imbert], lacks: *engineers}
    solution:
      - {tool: describe_host, arguments: {hostname: marlin}}
      - {tool: team_contacts, arguments: {team: Sable}}
  - id: h13
    kind: two_calls
    input: "What operating system does the machine from ticket 6571 run?"
    answer: {has: [Corvid], lacks: *systems}
    solution:
      - {tool: read_ticket, arguments: {number: 6571}}
      - {tool: describe_host, arguments: {hostname: bramble}}
  - id: h14
    kind: two_calls
    input: "There's one urgent ticket. Who reported it?"
    answer: {has: [Penhale], lacks: *reporters}
    solution:
      - {tool: open_tickets, arguments: {priority: urgent}}
      - {tool: read_ticket, arguments: {number: 6571}}
  - id: h15
    kind: two_calls
    input: "How many watts does the rack holding tundra pull?"
    answer: {has: [5720], lacks: *watts}
    solution:
      - {tool: describe_host, arguments: {hostname: tundra}}
      - {tool: describe_rack, arguments: {rack: r27}}
  - id: h16
    kind: two_calls
    input: "Which chat channel should I use to reach the owners of bramble?"
    answer: {has: [berry-desk], lacks: *channels}
    solution:
      - {tool: describe_host, arguments: {hostname: bramble}}
      - {tool: team_contacts, arguments: {team: Juniper}}
  - id: h17
    kind: two_calls
    input: "Ticket 6104 might be a memory problem. How many GB does that server have?"
    answer: {has: [48], lacks: *memory}
    solution:
      - {tool: read_ticket, arguments: {number: 6104}}
      - {tool: describe_host, arguments: {hostname: marlin}}
  - id: h18
    kind: three_calls
    input: "Which building should the technician go to for ticket 6104?"
    answer: {has: [Underhay], lacks: *buildings}
    solution:
      - {tool: read_ticket, arguments: {number: 6104}}
      - {tool: describe_host, arguments: {hostname: marlin}}
      - {tool: describe_rack, arguments: {rack: r33}}
  - id: h19
    kind: recovery
    input: "How much RAM is in osprey, or whatever we use for it now?"
    answer: {has: [224], lacks: *memory}
    solution:
      - {tool: describe_host, arguments: {hostname: osprey}}
      - {tool: describe_host, arguments: {hostname: tundra}}
  - id: h20
    kind: recovery
    input: "What is ticket 6350 about?"
    answer: {has: [[backups, backup]], lacks: [fan, clock, login]}
    solution:
      - {tool: read_ticket, arguments: {number: 6350}}
      - {tool: read_ticket, arguments: {number: 6571}}
