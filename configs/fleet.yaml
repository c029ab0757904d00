# Fleet speeding: each driver's phone runs OwnTracks, and is held to the limit of the road it is on.

sources:
  vans:
    driver: mqtt
    broker: mqtt://localhost
    topic: owntracks/+/+
    stale_after: 30 min

stages:
  van:
    use: priors
    input: vans
    priors:
      - driving_speed
      - roads: {map: town.geojson}    # a made-up town: use an OpenStreetMap extract (.osm.pbf)

alerts:
  speeding:
    when: van.speed > van.speed_limit + 5 km/h
    for: 10 s
    keep_firing_for: 10 s
    message: "{device} is doing {van.speed:km/h} on {van.road}, limit {van.speed_limit:km/h}"
    resolved_message: "{device} is no longer speeding, and is doing {van.speed:km/h}"
