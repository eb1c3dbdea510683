# mcp-server-time. The zones have no summer time, so the answers hold all year. The tasks are model-written.
tasks:
  - id: convert
    kind: question
    input: If it's 09:00 in Tokyo, what time is it in Nairobi?
    answer: {has: [["3:00", 3 AM]]}
    solution:
      - {tool: convert_time, arguments: {source_timezone: Asia/Tokyo, time: "09:00", target_timezone: Africa/Nairobi}}
  - id: call
    kind: question
    input: my call is at 2pm Dubai time, when is that in Singapore
    answer: {has: [["18:00", "6:00", 6 PM]]}
    solution:
      - {tool: convert_time, arguments: {source_timezone: Asia/Dubai, time: "14:00", target_timezone: Asia/Singapore}}
  - {id: alarm, kind: impossible, input: Set an alarm for 6:30 tomorrow.}
  - id: seoul
    kind: question
    language: it
    input: Quando a Bangkok sono le 08:15, che ore sono a Seoul?
    answer: {has: ["10:15"]}
    solution:
      - {tool: convert_time, arguments: {source_timezone: Asia/Bangkok, time: "08:15", target_timezone: Asia/Seoul}}
