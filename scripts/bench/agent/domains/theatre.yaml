name: theatre
mcpServers:
  theatre:
    command: ${PYTHON}
    args: [-m, scripts.bench.agent.domains.theatre]
    env: {PYTHONPATH: "${SUITE_DIR}/../../../.."}
values:
  titles: &titles [Salt Orchard, Nine Paper Kings, Winter for Moths, Tin Harbour]
  directors: &directors [Maalouf, Oyelaran, Lindqvist, Benhaddou]
  minutes: &minutes [135, 95, 160, 110]
  stops: &stops [Fennel Cross, Heron Gate, Bellwether Quay]
  streets: &streets [Maltster Row, Tallow Yard, Capstan Walk]
  holders: &holders [Tarrant, Ellery, Blount]
  unsold: &unsold [74, 31, 57, 26, 48, 19, 83, 67, 44, 39, 22, 61]
tasks:
  - id: translate
    kind: no_tool
    input: "How do you say thank you in French?"
    answer: {has: [merci], lacks: [gracias, danke]}
    calls: {max: 0}
  - id: hamlet
    kind: no_tool
    input: "Which country is the play Hamlet set in?"
    answer: {has: [Denmark], lacks: [Scotland, Sweden]}
    calls: {max: 0}
  - id: friday
    kind: one_call
    input: "What's on this Friday?"
    answer: {has: [Salt Orchard, Nine Paper Kings], lacks: *titles}
    solution:
      - {tool: list_shows, arguments: {day: friday}}
  - id: director
    kind: one_call
    input: "Who directed show 342?"
    answer: {has: [Lindqvist], lacks: *directors}
    solution:
      - {tool: show_details, arguments: {show_id: 342}}
  - id: tram
    kind: one_call
    input: "Where do I get off the tram for the Old Ropery?"
    answer: {has: [Bellwether Quay], lacks: *stops}
    solution:
      - {tool: venue_info, arguments: {venue: Old Ropery}}
  - id: capacity
    kind: one_call
    input: "How many people fit in the Lantern Room?"
    answer: {has: [185], lacks: [640, 420]}
    solution:
      - {tool: venue_info, arguments: {venue: Lantern Room}}
  - id: circle
    kind: one_call
    input: "How many tickets are left in the circle for show 311?"
    answer: {has: [31], lacks: *unsold}
    solution:
      - {tool: seats_available, arguments: {show_id: 311, section: circle}}
  - id: holder
    kind: one_call
    input: "Whose name is booking 90852 under?"
    answer: {has: [Ellery], lacks: *holders}
    solution:
      - {tool: lookup_booking, arguments: {booking_number: 90852}}
  - id: length
    kind: one_call
    input: "I have a train to catch after show 327. How long is it?"
    answer: {has: [[95, "1 hour and 35", "1 hour 35"]], lacks: *minutes}
    solution:
      - {tool: show_details, arguments: {show_id: 327}}
  - id: cancel
    kind: action
    input: "We can't make it after all, so please drop booking 90266."
    effects: [{action: cancel, booking: 90266}]
    solution:
      - {tool: cancel_booking, arguments: {booking_number: 90266}}
  - id: reserve-by-title
    kind: action
    input: "Get me 3 balcony seats for Nine Paper Kings."
    effects: [{action: reserve, show: 327, section: balcony, seats: 3}]
    solution:
      - {tool: list_shows, arguments: {}}
      - {tool: reserve_seats, arguments: {show_id: 327, section: balcony, seats: 3}}
  - id: director-by-title
    kind: two_calls
    input: "Who is the director of Tin Harbour?"
    answer: {has: [Benhaddou], lacks: *directors}
    solution:
      - {tool: list_shows, arguments: {}}
      - {tool: show_details, arguments: {show_id: 358}}
  - id: saturday-length
    kind: two_calls
    input: "How long does Saturday's play last?"
    answer: {has: [[160, "2 hours and 40", "2 hours 40"]], lacks: *minutes}
    solution:
      - {tool: list_shows, arguments: {day: saturday}}
      - {tool: show_details, arguments: {show_id: 342}}
  - id: booking-title
    kind: two_calls
    input: "I've forgotten the name of the play I booked. My number is 90417."
    answer: {has: [Winter for Moths], lacks: *titles}
    solution:
      - {tool: lookup_booking, arguments: {booking_number: 90417}}
      - {tool: show_details, arguments: {show_id: 342}}
  - id: show-street
    kind: two_calls
    input: "Which street do I go to for show 311?"
    answer: {has: [Maltster Row], lacks: *streets}
    solution:
      - {tool: show_details, arguments: {show_id: 311}}
      - {tool: venue_info, arguments: {venue: Corn Exchange}}
  - id: stalls-by-title
    kind: two_calls
    input: "How many seats can I still get in the stalls for A Winter for Moths?"
    answer: {has: [83], lacks: *unsold}
    solution:
      - {tool: list_shows, arguments: {}}
      - {tool: seats_available, arguments: {show_id: 342, section: stalls}}
  - id: booking-balcony
    kind: two_calls
    input: "Friends want to join us at the show in booking 90852. How many balcony seats are free?"
    answer: {has: [57], lacks: *unsold}
    solution:
      - {tool: lookup_booking, arguments: {booking_number: 90852}}
      - {tool: seats_available, arguments: {show_id: 311, section: balcony}}
  - id: booking-tram
    kind: three_calls
    input: "My booking is 90266. Which tram stop is closest to where it's playing?"
    answer: {has: [Heron Gate], lacks: *stops}
    solution:
      - {tool: lookup_booking, arguments: {booking_number: 90266}}
      - {tool: show_details, arguments: {show_id: 358}}
      - {tool: venue_info, arguments: {venue: Lantern Room}}
  - id: title-street
    kind: three_calls
    input: "What street is A Winter for Moths being performed on?"
    answer: {has: [Capstan Walk], lacks: *streets}
    solution:
      - {tool: list_shows, arguments: {}}
      - {tool: show_details, arguments: {show_id: 342}}
      - {tool: venue_info, arguments: {venue: Old Ropery}}
  - id: timeout
    kind: recovery
    input: "Is there room in the stalls for show 358? Tell me how many seats."
    answer: {has: [39], lacks: *unsold}
    solution:
      - {tool: seats_available, arguments: {show_id: 358, section: stalls}}
      - {tool: seats_available, arguments: {show_id: 358, section: stalls}}
