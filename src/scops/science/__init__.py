"""The computations of volunteer science projects: pulsars, gravitational waves and molecular dynamics."""
