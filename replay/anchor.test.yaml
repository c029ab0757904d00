# A simulated night. The GPS is unplugged from 01:10 to 01:13, and the anchor drags from 02:40.
config: ../configs/anchor.yaml
tests:
  - name: it finds the anchor, is quiet through the swing, and catches the drag
    logs: [anchor.nmea.gz]
    expect:
      - {time: 2026-05-01T00:10:00Z, alert: anchorage.found, severity: info}
      - {time: 2026-05-01T01:10:29Z, alert: gps.stale, state: firing, severity: critical}
      - {time: 2026-05-01T01:13:00Z, alert: gps.stale, state: resolved}
      - {time: 2026-05-01T02:42:00Z, alert: dragging, within: 2 min, message: from the anchor}
    silence:
      - {alert: dragging, until: 2026-05-01T02:40:00Z}

  - name: after weighing, neither a silent GPS nor leaving sounds the siren
    logs: [anchor.nmea.gz]
    commands:
      - {time: 1 min, do: mark, bearing: 20, distance: 45 m}
      - {time: 65 min, do: disarm}
    expect:
      - {time: 2026-05-01T01:10:29Z, alert: gps.stale, state: firing, severity: info}
      - {time: 2026-05-01T01:13:00Z, alert: gps.stale, state: resolved}
      - {time: 85 min, alert: anchorage.unwatched, severity: info}
