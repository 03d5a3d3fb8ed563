# The service and its Redis. This file has not been run: see docs/service.md.
services:
  ebbtide:
    build: .
    environment:
      EBBTIDE_URL: redis://redis:6379/0
    ports:
      - "127.0.0.1:8750:8750"
    depends_on:
      redis:
        condition: service_healthy
    restart: unless-stopped
    # Requests in flight get 30 seconds.
    stop_grace_period: 35s

  redis:
    image: redis:8
    command: redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction
    volumes:
      - data:/data
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 2s
      retries: 60
    restart: unless-stopped

volumes:
  data:
