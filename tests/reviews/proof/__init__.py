"""What Orca establishes by itself. The reviewer here says pass whatever it is shown."""
