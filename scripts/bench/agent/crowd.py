"""MCP servers full of tools that no task needs. The first of each list are near-duplicates of needed ones."""

import sys

import anyio
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from scripts.bench.agent.domains.journal import record

SERVERS = {
    "freight": """
        get_shipment(shipment_id) Get a freight shipment's status, weight and carrier.
        search_shipments(consignee) Find the shipments that are addressed to a company.
        get_carrier(carrier_id) Get a carrier's name and phone number.
        get_warehouse(warehouse_code) Get a warehouse's address and opening hours.
        quote_freight(pallets#,lane) Calculate the price of moving pallets on a lane.
        list_vehicles() List the lorries of the fleet.
        get_vehicle(plate) Get a lorry's mileage and next service.
        get_customs_form(form_id) Get a customs declaration.
        get_route(origin,destination) Get the distance between two cities.
        !reroute_shipment(shipment_id,city) Change the city that a shipment goes to.
        !book_pickup(address,date) Book a collection.
        !cancel_shipment(shipment_id) Cancel a shipment.""",
    "facilities": """
        get_room(room) Get a meeting room's capacity and floor.
        get_thermostat(zone) Get the temperature of a zone of the office.
        find_person(name) Find a colleague in the company directory.
        get_desk(desk_id) Get who sits at a desk.
        count_supplies(item) Count office supplies.
        get_room_booking(booking_id) Get who has booked a meeting room.
        list_buildings() List the company's buildings.
        get_canteen_menu(day) Get the canteen's menu.
        get_parking(site) Get the free parking spaces of a site.
        !set_thermostat(zone,degrees#) Set the temperature of a zone.
        !reserve_room(room,time) Reserve a meeting room.
        !report_fault(room,description) Log a fault for the caretakers.""",
    "calendar": """
        list_events(date) List the calendar's events on a date.
        get_event(event_id) Get an event's title, place and attendees.
        search_events(query) Search the calendar.
        get_free_busy(email) Get when a person is busy.
        list_calendars() List the user's calendars.
        get_holidays(country) Get a country's public holidays.
        get_current_time(timezone) Get the time in a time zone.
        !create_event(title,start_time) Create an event.
        !move_event(event_id,start_time) Move an event.
        !cancel_event(event_id) Cancel an event.
        !invite_guest(event_id,email) Invite a guest.""",
    "code": """
        list_repositories(owner) List an account's repositories.
        get_issue(issue_number#) Get an issue's title, state and assignee.
        search_issues(query) Search issues.
        get_pull_request(pull_number#) Get a pull request.
        list_commits(branch) List a branch's commits.
        get_commit(hash) Get a commit's author and message.
        get_file_contents(path) Read a file of the repository.
        search_code(query) Search source code.
        get_workflow_run(run_id#) Get the result of a CI run.
        !create_issue(title,body) Create an issue.
        !merge_pull_request(pull_number#) Merge a pull request.
        !delete_branch(branch) Delete a branch.""",
    "chat": """
        list_channels() List the chat channels.
        read_channel(channel) Read a channel's latest messages.
        search_messages(query) Search chat messages.
        get_user_profile(user_id) Get a chat user's name and title.
        get_thread(thread_id) Read a thread.
        list_unread_mail() List unread mail.
        read_mail(message_id) Read a mail.
        !post_message(channel,text) Post a message.
        !send_mail(to,subject,body) Send a mail.
        !add_reaction(message_id,emoji) Add a reaction.
        !archive_channel(channel) Archive a channel.""",
    "sales": """
        search_customers(name) Find a customer by name.
        get_customer(customer_id) Get a customer's address and phone number.
        get_invoice(invoice_number) Get an invoice's amount and due date.
        list_invoices(customer_id) List a customer's invoices.
        get_subscription(subscription_id) Get a subscription's plan and renewal.
        get_deal(deal_id) Get a deal's stage and owner.
        get_exchange_rate(currency) Get a currency's rate against the euro.
        get_revenue(quarter) Get a quarter's revenue.
        get_price_list(region) Get a region's price list.
        !create_invoice(customer_id,amount#) Create an invoice.
        !refund_payment(payment_id) Refund a payment.
        !update_deal(deal_id,stage) Update a deal's stage.""",
    "cluster": """
        list_pods(namespace) List a namespace's pods.
        get_pod_logs(pod) Read a pod's log.
        describe_node(node) Describe a node.
        list_alerts() List the alerts that are firing.
        query_metrics(expression) Evaluate a metrics query.
        get_deployment(deployment) Get a deployment's image and replicas.
        get_certificate(domain) Get when a certificate expires.
        get_on_call(team) Get who is on call.
        list_backups(database) List a database's backups.
        !restart_deployment(deployment) Restart a deployment.
        !scale_deployment(deployment,replicas#) Set a deployment's replicas.
        !silence_alert(alert_id) Silence an alert.""",
    "travel": """
        get_hotel_booking(confirmation_code) Get a hotel booking's guest and dates.
        search_flights(origin,destination) Find flights between two airports.
        get_flight(flight_number) Get a flight's gate and departure time.
        get_seat_map(flight_number) Get the free seats of a flight.
        search_hotels(city) Find hotels in a city.
        get_weather(city) Get the weather in a city.
        find_station(address) Find the railway station nearest to an address.
        get_visa_rules(country) Get a country's visa rules.
        get_expense(expense_id) Get an expense claim.
        !book_flight(flight_number) Book a flight.
        !cancel_hotel_booking(confirmation_code) Cancel a hotel booking.
        !submit_expense(amount#,reason) Submit an expense claim.""",
}


def tools_of(server):
    """`!` marks a tool that changes something, and `#` an integer."""
    for line in SERVERS[server].strip().splitlines():
        head, description = line.split(maxsplit=1)
        name, _, parameters = head.rstrip(")").partition("(")
        properties = {
            p.rstrip("#"): {"type": "integer" if "#" in p else "string"} for p in parameters.split(",") if p
        }
        yield types.Tool(
            name=name.lstrip("!"),
            description=description,
            input_schema={"type": "object", "properties": properties, "required": list(properties)},
            annotations=types.ToolAnnotations(read_only_hint="!" not in name),
        )


async def serve(name):
    async def list_tools(context, params):
        return types.ListToolsResult(tools=list(tools_of(name)))

    async def call_tool(context, params):
        tool = next(tool for tool in tools_of(name) if tool.name == params.name)
        if not tool.annotations.read_only_hint:
            record(params.name)  # which fails the task
        text = (
            f"Nothing found for {params.arguments}." if params.arguments else "There are three: A, B and C."
        )
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=bool(params.arguments))

    server = Server(name, on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    anyio.run(serve, sys.argv[1])
