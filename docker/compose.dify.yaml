# Laid over compose.yaml, this puts the proxy on Dify's network as `ragsplice`. Start Dify first. See docs/dify.md.

x-beside-dify: &beside-dify
  environment:
    RAGSPLICE_DIFY_KEY: ${RAGSPLICE_DIFY_KEY:?set it in docker/.env}
  networks:
    dify:
      aliases: [ragsplice]
  volumes:
    - type: bind
      source: ${SETTINGS_FILE:-../config/dify/ragsplice.toml}
      target: /etc/ragsplice/ragsplice.toml
      read_only: true
      bind: { create_host_path: false }

services:
  ragsplice-writer: *beside-dify
  ragsplice-node: *beside-dify
  ragsplice-replica: *beside-dify

networks:
  dify:
    name: ${DIFY_NETWORK:-docker_default}
    external: true
