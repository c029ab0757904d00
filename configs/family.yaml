# Family: who has arrived where, from a tracking app on each phone.

time_zone: Europe/London        # yours: the hours below go by it

sources:
  phones:
    driver: http
    listen: 127.0.0.1:5055      # for a proxy or tunnel that adds HTTPS; 0.0.0.0:5055 in a VPN
    token: ${PHONES_TOKEN}      # export PHONES_TOKEN=$(openssl rand -hex 16)
    stale_after: 12 h           # a phone that lies still says little
    parameters: {top_speed: 130 km/h}
    devices:                    # as each app calls its phone; OwnTracks sends user/device
      anna:
      ben: {top_speed: 100 km/h}

zones:
  places: {file: places.geojson}
  home: {circle: {lat: 50.154, lon: -5.018, radius: 150 m}}

alerts:
  visit:                        # fires on arriving, and resolves on leaving
    when: inside(phones.position, places)
    each: places
    for: 2 min                  # passing by is no visit
    severity: info
  nearly_home:
    when: >
      distance(phones.position, home) < 2 km and outside(phones.position, home) and
      distance(ahead(phones.position, 30 s), home) < distance(phones.position, home) - 50 m
    probability: 0.8
    message: "{device} is heading home, and is {distance(phones.position, home):km} away"
    resolved_message: "{device} is home, or no longer heading there"
    keep_firing_for: 2 min
    severity: info
  out_late:
    when: outside(phones.position, home)
    devices: [ben]              # the same name as under the source
    during: [Sun-Thu 22:00-06:00, Fri-Sat 23:30-06:00]
    for: 5 min
    message: "{device} is out late, {distance(phones.position, home):km} from home"
    resolved_message: "{device} is home"
  too_fast:
    when: phones.speed > phones.top_speed
    for: 30 s

sinks:
  console: {use: console}
  # phone:
  #   use: apprise
  #   url: ${PHONE_URL}         # such as ntfys://ntfy.sh/a-long-secret-name
