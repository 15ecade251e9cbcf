# A site below the root. At the root, make its token and its certificate with:
#   signalbox node add north > north.token
#   signalbox cert node north --hosts north.example
data: /var/lib/signalbox
parent: https://root.example:7420
token-file: /etc/signalbox/north.token
tls-ca: /etc/signalbox/ca.pem

# Without these three, only this machine can publish by HTTP, and the site can have no children.
listen: 0.0.0.0:7420
tls-cert: /etc/signalbox/north.pem
tls-key: /etc/signalbox/north.key

# What it must be able to take while it is cut off, and the space for that.
pin: [auth, door]
disk-limit: 50GiB
uplink-bandwidth: 2MB, mon-fri 08:00-18:00=200KB

syslog:
  - udp://0.0.0.0:514/net?principal=routers&allow=10.0.0.0/8

# Prometheus's address.
metrics-allow: 10.0.0.9
log-format: text
