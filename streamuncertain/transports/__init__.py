"""How bytes travel: serial ports, TCP, UDP and MQTT."""
