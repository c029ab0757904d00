# The logs are simulated, in UTC: the door is open briefly at 01:00, and for 6 min at 02:00.
# The power fails at 05:00, and the freezer passes -12 °C at about 07:20.
config: ../configs/home.yaml
tests:
  - name: a door that is left open is told, and a thaw is foreseen
    logs: [freezer=home-freezer.txt, door=home-door.txt]
    expect:
      - {time: 2026-05-01T02:02:00Z, alert: left_open, state: firing}
      - {time: 2026-05-01T02:06:00Z, alert: left_open, state: resolved}
      - {time: 2026-05-01T06:45:00Z, alert: thaw_soon, state: firing, within: 15 min}
      - {time: 2026-05-01T07:50:00Z, alert: thawing, state: firing, within: 5 min}
