# Home: a freezer's thermometer and its door, as Zigbee2MQTT sends them, shown in Home Assistant.

time_zone: Europe/London        # yours: the quiet hours go by it

sources:
  freezer:
    driver: mqtt
    broker: &broker mqtt://localhost:1883   # for a login, add `username` and `password` by each `broker`
    topic: zigbee2mqtt/freezer
    stale_after: 2 h            # it speaks on a change, and otherwise about once an hour
    fields:
      temperature: {unit: degC, accuracy: 0.5 degC, noise: 0.1 degC, range: [-40 degC, 60 degC]}
  door:
    driver: mqtt
    broker: *broker
    topic: zigbee2mqtt/freezer_door
    stale_after: 25 h
    fields:
      state: {key: contact, values: {true: closed, false: open}}
      battery: {unit: "%"}

alerts:
  left_open:
    when: door.state == "open"
    for: 2 min
    severity: critical
    repeat: 10 min
    message: "The freezer door has been left open"
    resolved_message: "The freezer door is closed"
  thaw_soon:
    when: ahead(freezer.temperature, 1 h) > -12 degC and door.state == "closed"
    probability: 0.7            # a forecast is seldom surer than this in good time
    clear_probability: 0.3
    for: 10 min
    keep_firing_for: 15 min     # opening the door to look does not end the warning
    unknown_after: 1 h          # stay quiet this long about a forecast that is too close to call
    message: "The freezer is warming: it is at {freezer.temperature}, and may thaw within an hour"
    resolved_message: "This warning has ended, at {freezer.temperature} with the door {door.state}"
  thawing:
    when: freezer.temperature > -12 degC
    for: 15 min
    severity: critical
    repeat: 1 h
    message: "The freezer is thawing: it is at {freezer.temperature}"
    resolved_message: "The freezer is cold again: it is at {freezer.temperature}"
  low_battery:
    when: door.battery < 15 %
    severity: info
    message: "The battery of the freezer's door sensor is at {door.battery}"

sinks:
  console: {use: console}
  # phone:
  #   use: apprise
  #   url: ${PHONE_URL}         # such as ntfys://ntfy.sh/a-long-secret-name
  #   quiet_hours: "22:00-07:00"

publish:                        # Home Assistant finds it all by itself
  broker: *broker
