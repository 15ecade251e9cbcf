# The root of a tree. Make its certificate with:
#   signalbox cert ca && signalbox cert node root --hosts root.example
data: /var/lib/signalbox
listen: 0.0.0.0:7420
tls-cert: /etc/signalbox/root.pem
tls-key: /etc/signalbox/root.key
tls-ca: /etc/signalbox/ca.pem

disk-limit: 200GiB
# Without this, the routing table and the persistent tier are in the data folder.
#database: postgresql://signalbox@db.example/signalbox?sslrootcert=/etc/signalbox/db-ca.pem

# It starts at once, and takes events when the topic and the principal exist.
syslog:
  - udp://0.0.0.0:514/net?principal=routers&allow=10.0.0.0/8

# Prometheus's address.
metrics-allow: 10.0.0.9
log-format: text
