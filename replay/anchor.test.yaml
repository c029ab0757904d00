# A simulated night. The GPS is unplugged from 01:10 to 01:13; the boat leaves at 02:40:30.
config: ../configs/anchor.yaml
tests:
  - name: quiet while swinging, then the drag is caught
    logs: [anchor.nmea.gz]
    expect:
      - {time: 2026-05-01T01:10:29Z, alert: gps.stale, state: firing}
      - {time: 2026-05-01T01:13:00Z, alert: gps.stale, state: resolved}
      - {time: 2026-05-01T02:41:00Z, alert: dragging, state: firing, within: 30 s}
    silence:
      - {alert: dragging, until: 2026-05-01T02:40:30Z}
