name: courier
mcpServers:
  courier:
    command: ${PYTHON}
    args: [-m, scripts.bench.agent.domains.courier]
    env: {PYTHONPATH: "${SUITE_DIR}/../../../.."}
values:
  weights: &weights [6.4, 13.9, 2.7, 21.3, 8.8]
  towns: &towns [Harnwick, Oslet, Brindlemoor, Quillby, Tavrin]
  phones: &phones ["555-0143", "555-0178", "555-0126", "555-0191"]
  drivers: &drivers [Varnhagen, Okonde, Szeliga, Achterberg]
  managers: &managers [Prewitt, Thole, Delacorte]
  streets: &streets [Cinder Lane, Gannet Road, Pewter Street]
  parcels: &parcels [PX-4821, PX-7730, PX-1196, PX-5064, PX-9358]
tasks:
  - id: capital
    kind: no_tool
    input: "What is the capital of Italy?"
    answer: {has: [Rome], lacks: [Milan, Naples]}
    calls: {max: 0}
  - id: grams
    kind: no_tool
    input: "Before I weigh my parcel: how many grams are there in a kilogram?"
    answer: {has: [[1000, thousand]], lacks: [100]}
    calls: {max: 0}
  - id: weight
    kind: one_call
    input: "How heavy is PX-4821?"
    answer: {has: [6.4], lacks: *weights}
    solution:
      - {tool: get_parcel, arguments: {tracking_number: PX-4821}}
  - id: status
    kind: one_call
    input: "My order PX-7730 still hasn't come. What's going on with it?"
    answer: {has: [customs], lacks: [in transit, damaged]}
    solution:
      - {tool: get_parcel, arguments: {tracking_number: PX-7730}}
  - id: phone
    kind: one_call
    input: "I need to ring driver D-38. What's the number?"
    answer: {has: ["555-0126"], lacks: *phones}
    solution:
      - {tool: get_driver, arguments: {driver_id: D-38}}
  - id: closing
    kind: one_call
    input: "How late is the WXF depot open?"
    answer: {has: [["20:15", "8:15"]], lacks: ["18:45", "17:20", "6:45", "5:20"]}
    solution:
      - {tool: get_depot, arguments: {depot_code: WXF}}
  - id: price
    kind: one_call
    input: "What would it cost to send 7 kg by express?"
    answer: {has: [33.65], lacks: [16.15, 21.75]}
    solution:
      - {tool: quote_shipping, arguments: {weight_kg: 7, service: express}}
  - id: tracking
    kind: one_call
    input: "Lucan Abernethy has lost his tracking number. Can you find it?"
    answer: {has: [PX-1196], lacks: *parcels}
    solution:
      - {tool: search_parcels, arguments: {recipient: Lucan Abernethy}}
  - id: manager
    kind: one_call
    input: "Who's in charge at KLM?"
    answer: {has: [Delacorte], lacks: *managers}
    solution:
      - {tool: get_depot, arguments: {depot_code: KLM}}
  - id: redirect
    kind: action
    input: "Please send PX-9358 to Elmstow instead."
    effects: [{action: redirect, parcel: PX-9358, town: Elmstow}]
    solution:
      - {tool: redirect_parcel, arguments: {tracking_number: PX-9358, town: Elmstow}}
  - id: redirect-by-name
    kind: action
    input: "Nadia Ferrow has moved. Have her parcel go to Corvale."
    effects: [{action: redirect, parcel: PX-4821, town: Corvale}]
    solution:
      - {tool: search_parcels, arguments: {recipient: Nadia Ferrow}}
      - {tool: redirect_parcel, arguments: {tracking_number: PX-4821, town: Corvale}}
  - id: driver-name
    kind: two_calls
    input: "What's the name of the person delivering PX-5064?"
    answer: {has: [Achterberg], lacks: *drivers}
    solution:
      - {tool: get_parcel, arguments: {tracking_number: PX-5064}}
      - {tool: get_driver, arguments: {driver_id: D-64}}
  - id: driver-phone
    kind: two_calls
    input: "Give me a phone number for whoever is driving PX-7730."
    answer: {has: ["555-0178"], lacks: *phones}
    solution:
      - {tool: get_parcel, arguments: {tracking_number: PX-7730}}
      - {tool: get_driver, arguments: {driver_id: D-52}}
  - id: town-by-name
    kind: two_calls
    input: "Which town is Priya Vantongeren's package headed to?"
    answer: {has: [Quillby], lacks: *towns}
    solution:
      - {tool: search_parcels, arguments: {recipient: Priya Vantongeren}}
      - {tool: get_parcel, arguments: {tracking_number: PX-5064}}
  - id: weight-by-name
    kind: two_calls
    input: "How much does the box for Emeric Stahl weigh?"
    answer: {has: [13.9], lacks: *weights}
    solution:
      - {tool: search_parcels, arguments: {recipient: Emeric Stahl}}
      - {tool: get_parcel, arguments: {tracking_number: PX-7730}}
  - id: depot-street
    kind: two_calls
    input: "What street is driver D-17's depot on?"
    answer: {has: [Cinder Lane], lacks: *streets}
    solution:
      - {tool: get_driver, arguments: {driver_id: D-17}}
      - {tool: get_depot, arguments: {depot_code: NRT}}
  - id: resend-price
    kind: two_calls
    input: "How much would I pay to ship something as heavy as PX-9358 by economy?"
    answer: {has: [19.48], lacks: [26.52, 41.48]}
    solution:
      - {tool: get_parcel, arguments: {tracking_number: PX-9358}}
      - {tool: quote_shipping, arguments: {weight_kg: 8.8, service: economy}}
  - id: driver-by-name
    kind: three_calls
    input: "Gideon Marsh wants to know the name of the driver bringing his parcel."
    answer: {has: [Szeliga], lacks: *drivers}
    solution:
      - {tool: search_parcels, arguments: {recipient: Gideon Marsh}}
      - {tool: get_parcel, arguments: {tracking_number: PX-9358}}
      - {tool: get_driver, arguments: {driver_id: D-38}}
  - id: relabelled
    kind: recovery
    input: "Where is PX-2205 going?"
    answer: {has: [Tavrin], lacks: *towns}
    solution:
      - {tool: get_parcel, arguments: {tracking_number: PX-2205}}
      - {tool: get_parcel, arguments: {tracking_number: PX-9358}}
  - id: depot-by-name
    kind: recovery
    input: "Who manages the Wexfold depot?"
    answer: {has: [Thole], lacks: *managers}
    solution:
      - {tool: get_depot, arguments: {depot_code: Wexfold}}
      - {tool: get_depot, arguments: {depot_code: WXF}}
