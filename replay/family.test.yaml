# The log is simulated, in UTC, on a Friday: Anna cycles home from school at 15:00, and Ben is at
# the station until 22:50, which is 23:50 in London.
config: ../configs/family.yaml
tests:
  - name: each arrival and departure is told once, and Ben is out late
    logs: [family.csv]
    expect:
      - {time: 2026-05-01T14:02:00Z, alert: visit, state: firing, device: anna, zone: School}
      - {time: 2026-05-01T14:02:00Z, alert: visit, state: firing, device: ben, zone: Station}
      - {time: 2026-05-01T15:00:30Z, alert: visit, state: resolved, zone: School, within: 1 min}
      - {time: 2026-05-01T15:07:00Z, alert: nearly_home, state: firing, within: 2 min}
      - {time: 2026-05-01T15:15:00Z, alert: nearly_home, state: resolved, within: 2 min}
      - {time: 2026-05-01T15:15:15Z, alert: visit, state: firing, zone: Home, within: 1 min}
      - {time: 2026-05-01T22:30:00Z, alert: out_late, state: firing, device: ben}
      - {time: 2026-05-01T22:50:15Z, alert: visit, state: resolved, zone: Station, within: 1 min}
      - {time: 2026-05-01T22:51:15Z, alert: nearly_home, state: firing, within: 2 min}
      - {time: 2026-05-01T22:54:00Z, alert: out_late, state: resolved, within: 1 min}
      - {time: 2026-05-01T22:56:00Z, alert: nearly_home, state: resolved, within: 2 min}
      - {time: 2026-05-01T22:56:15Z, alert: visit, state: firing, zone: Home, within: 1 min}
