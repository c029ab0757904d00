# Anchor watch: wakes you if the anchor drags, or if the GPS falls silent.
#
#   streamuncertain run anchor.yaml --dashboard
#
# Left alone, it finds the anchor from the swing. From the page, or from a second terminal:
#
#   streamuncertain mark anchor.yaml                as you let go, for an earlier alarm
#   streamuncertain disarm anchor.yaml anchorage    as you weigh

# time_zone: Europe/London      # for the times in messages; by default, UTC

sources:
  gps:
    driver: nmea
    port: auto                  # or /dev/ttyACM0, COM3, tcp://192.168.4.1:10110

stages:
  anchorage:
    use: anchor
    input: gps
    cable: 40 m                 # what you usually let out; add no margin, but never understate it
    bow_to_gps: 8 m             # how far aft of the bow the antenna is

alerts:
  dragging:
    when: anchorage.dragging
    severity: critical
    repeat: 2 min               # until it resolves, or you run: streamuncertain ack anchor.yaml
    message: "Anchor alarm at {time}: {measured}. {gps.position:map}"

sinks:
  console: {use: console}
  siren: {use: sound, severity: critical}
  # phone:
  #   use: apprise
  #   url: ${PHONE_URL}         # such as ntfys://ntfy.sh/your-topic
