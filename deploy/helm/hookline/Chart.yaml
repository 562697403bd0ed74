apiVersion: v2
name: hookline
description: Hookline's registry, fan-out and dispatcher. NATS and PostgreSQL are installed apart.
type: application
version: 0.1.0
# The registry's preStop hook sleeps without a shell.
kubeVersion: ">=1.30.0-0"
