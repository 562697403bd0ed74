# Laid over docker-compose.yml: a receiver on the project's network, whose certificate the dispatchers trust.
services:
  receiver:
    image: ${NATS_IMAGE}
    entrypoint: [/test/receiver]
    volumes: ["${TEST_FILES}:/test:ro"]
  dispatcher:
    environment:
      HOOKLINE_EXTRA_CA_FILE: /test/ca.pem
    volumes: ["${TEST_FILES}:/test:ro"]
