"""The station: frames in; graded results out over MQTT."""
