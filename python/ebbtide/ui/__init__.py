"""The local pages behind `ebbtide ui`. They need the `ui` extra."""
