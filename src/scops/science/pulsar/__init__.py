"""The blind search for gamma-ray pulsars in Fermi LAT photons, and the test of a known one."""
