# Smoke, heat and a sensor that may be faulty, weighed together: toast is not a fire.
# The probabilities are illustrative. This is no substitute for a certified smoke alarm.
# Try it: streamuncertain replay configs/smoke.yaml replay/smoke.csv
sources:
  kitchen:
    driver: sensor
    port: /dev/ttyUSB0
    fields:
      smoke: {unit: ppm, noise: 25 ppm}
      temperature: {unit: degC, noise: 0.5 degC, ignore: [85, -127]}

stages:
  room:
    use: network
    nodes:                       # States are yes and no unless listed; one number is P(yes).
      fire: {table: 0.001}
      cooking: {table: 0.05}
      sensor: {states: [faulty, sound], table: [0.01, 0.99]}
      smoke:
        parents: [sensor, fire, cooking]
        table:
          sound, yes, yes: 0.98
          sound, yes, no: 0.98
          sound, no, yes: 0.2
          sound, no, no: 0.0005
          default: 0.5           # A faulty sensor says anything.
      heat:
        states: [hot, warm, normal]
        parents: [fire, cooking]
        table:
          yes, yes: [0.8, 0.19, 0.01]
          yes, no: [0.8, 0.15, 0.05]
          no, yes: [0.0005, 0.9, 0.0995]
          no, no: [0.00001, 0.02, 0.97999]
    evidence:
      smoke: kitchen.smoke > 300 ppm
      heat:                      # The first that holds counts; otherwise it is normal.
        hot: kitchen.temperature > 57 degC
        warm: kitchen.temperature > 26 degC

alerts:
  fire:
    when: room.fire == "yes"
    probability: 0.9
    severity: critical
    message: "There is probably a fire in the kitchen ({probability} likely)"
  unexplained_smoke:             # A faulty sensor, or something smouldering: go and look.
    when: room.smoke == "yes" and room.cooking == "no" and room.heat != "hot"
    probability: 0.7
    for: 30 s
    message: "There is smoke in the kitchen, and no sign of cooking"
  unexplained_heat:
    when: room.heat == "hot" and room.smoke == "no"
    for: 30 s
    message: "The kitchen is at {kitchen.temperature}, with no smoke"
  lasting_smoke:                 # Whatever explains it, and even if the thermometer is dead.
    when: kitchen.smoke > 300 ppm
    for: 4 min
    severity: critical
