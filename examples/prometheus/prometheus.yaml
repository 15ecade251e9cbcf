# Scrapes the root, which reports on every site.
# docs/guides/operations/monitoring.md explains the credentials.
rule_files: [alerts.yaml]

scrape_configs:
  - job_name: signalbox
    scheme: https
    tls_config:
      ca_file: /etc/prometheus/signalbox-ca.pem
    # For nodes whose metrics-allow does not list this server, and that are the root or trusted:
    # authorization:
    #   credentials_file: /etc/prometheus/signalbox.token
    static_configs:
      - targets: [root.example:7420]
