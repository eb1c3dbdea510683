name: marina
mcpServers:
  marina:
    command: ${PYTHON}
    args: [-m, scripts.bench.agent.domains.marina]
    env: {PYTHONPATH: "${SUITE_DIR}/../../../.."}
values:
  berths: &berths [A12, C04, B27, B15, D09]
  depths: &depths [2.3, 2.1, 2.9, 1.6, 3.7, 3.4]
  codes: &codes [4816, 7253, 9047, 3692]
  skippers: &skippers [Penhale, Sorensen, Wrobel, Achebe, Quintero]
  phones: &phones ["555-0131", "555-0158", "555-0172", "555-0196"]
  estimates: &estimates [640, 1875, 295, 430]
  days: &days [Monday, Wednesday, Thursday, Friday]
tasks:
  - id: phonetic
    kind: no_tool
    input: "What's the word for the letter Q in the NATO phonetic alphabet?"
    answer: {has: [[Quebec, Québec]], lacks: [Queen, Quito]}
    calls: {max: 0}
  - id: french
    kind: no_tool
    input: "We have a French crew arriving later. How do I say thank you to them?"
    answer: {has: [merci], lacks: [gracias, danke]}
    calls: {max: 0}
  - id: where-moored
    kind: one_call
    input: "Where is Little Auk moored?"
    answer: {has: [B27], lacks: *berths}
    solution:
      - {tool: find_boat, arguments: {name: Little Auk}}
  - id: depth
    kind: one_call
    input: "How much water is there in A18 at low tide?"
    answer: {has: [2.1], lacks: *depths}
    solution:
      - {tool: berth_info, arguments: {berth: A18}}
  - id: job-status
    kind: one_call
    input: "Any news on job J-308? The owner keeps chasing me."
    answer: {has: [parts], lacks: [ready for collection, not started]}
    solution:
      - {tool: yard_job, arguments: {job_number: J-308}}
  - id: sailmaker-phone
    kind: one_call
    input: "Phone number for Kittiwake Sails please"
    answer: {has: ["555-0172"], lacks: *phones}
    solution:
      - {tool: contractor_details, arguments: {company: Kittiwake Sails}}
  - id: high-tide
    kind: one_call
    input: "We're hoping to head out on Saturday. When's high tide?"
    answer: {has: ["10:07"], lacks: ["06:12", "07:03", "07:51", "08:38", "09:22", "10:54"]}
    solution:
      - {tool: tide_times, arguments: {day: Saturday}}
  - id: visitor-fee
    kind: one_call
    input: "I've got a 9 metre yacht and would like to stay 3 nights. What would you charge?"
    answer: {has: [85.05], lacks: [56.7, 113.4]}
    solution:
      - {tool: mooring_quote, arguments: {length_m: 9, nights: 3}}
  - id: skipper
    kind: one_call
    input: "Someone has left the cabin lights on aboard Second Wind. Who's her skipper?"
    answer: {has: [Quintero], lacks: *skippers}
    solution:
      - {tool: find_boat, arguments: {name: Second Wind}}
  - id: fuel
    kind: action
    input: "Could you get 80 litres of diesel sent round to B27?"
    effects: [{action: fuel, berth: B27, litres: 80}]
    solution:
      - {tool: order_fuel, arguments: {berth: B27, litres: 80}}
  - id: fuel-by-boat
    kind: action
    input: "Halcyon is nearly empty. Order 150 litres for her."
    effects: [{action: fuel, berth: C04, litres: 150}]
    solution:
      - {tool: find_boat, arguments: {name: Halcyon}}
      - {tool: order_fuel, arguments: {berth: C04, litres: 150}}
  - id: gate-code
    kind: two_calls
    input: "I'm crewing on Sea Thrift this weekend. What's the gate code to get down to her?"
    answer: {has: [4816], lacks: *codes}
    solution:
      - {tool: find_boat, arguments: {name: Sea Thrift}}
      - {tool: berth_info, arguments: {berth: A12}}
  - id: estimate
    kind: two_calls
    input: "What's the work on Morwenna expected to cost?"
    answer: {has: [295], lacks: *estimates}
    solution:
      - {tool: find_boat, arguments: {name: Morwenna}}
      - {tool: yard_job, arguments: {job_number: J-377}}
  - id: job-phone
    kind: two_calls
    input: "I want to talk to the firm doing J-341. What number do I call?"
    answer: {has: ["555-0158"], lacks: *phones}
    solution:
      - {tool: yard_job, arguments: {job_number: J-341}}
      - {tool: contractor_details, arguments: {company: Dunmore Diesel}}
  - id: berth-skipper
    kind: two_calls
    input: "The boat in B15 has a chafed stern line. Find me the skipper's name so I can let them know."
    answer: {has: [Achebe], lacks: *skippers}
    solution:
      - {tool: berth_info, arguments: {berth: B15}}
      - {tool: find_boat, arguments: {name: Morwenna}}
  - id: fee-by-boat
    kind: two_calls
    input: "At the visitor rate, what would 2 nights come to for Sea Thrift?"
    answer: {has: [59.22], lacks: [83.16, 47.88, 74.34, 78.75]}
    solution:
      - {tool: find_boat, arguments: {name: Sea Thrift}}
      - {tool: mooring_quote, arguments: {length_m: 9.4, nights: 2}}
  - id: power-by-skipper
    kind: two_calls
    input: "Birgit Sorensen is asking how many amps the shore power at her berth can supply."
    answer: {has: [[63, 63A]], lacks: [16, 32]}
    solution:
      - {tool: find_boat, arguments: {name: Birgit Sorensen}}
      - {tool: berth_info, arguments: {berth: C04}}
  - id: on-site-day
    kind: three_calls
    input: "Which day of the week are the people working on Second Wind at the marina?"
    answer: {has: [[Friday, Fridays]], lacks: *days}
    solution:
      - {tool: find_boat, arguments: {name: Second Wind}}
      - {tool: yard_job, arguments: {job_number: J-392}}
      - {tool: contractor_details, arguments: {company: Voltmar Electrics}}
  - id: renamed-boat
    kind: recovery
    input: "I've come to do a survey on Blue Moon. Which berth should I go to?"
    answer: {has: [B15], lacks: *berths}
    solution:
      - {tool: find_boat, arguments: {name: Blue Moon}}
      - {tool: find_boat, arguments: {name: Morwenna}}
  - id: carried-over
    kind: recovery
    input: "Remind me what the estimate is for the work under J-355?"
    answer: {has: [430], lacks: *estimates}
    solution:
      - {tool: yard_job, arguments: {job_number: J-355}}
      - {tool: yard_job, arguments: {job_number: J-392}}
