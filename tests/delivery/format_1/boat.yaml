# The config of the simulated runs that left state.sqlite and recording/.
sources:
  gps: {driver: nmea}
zones:
  anchorage: {circle: {radius: 100 m}}
alerts:
  dragging: {when: "outside(gps.position, anchorage)", severity: critical}
  adrift: {when: "distance(gps.position, anchorage) > 150 m", for: 20 s}
sinks:
  phone: {use: command, command: [sh, -c, exit 75]}
