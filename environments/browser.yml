# A browser for the tests of the server's page, and its driver. Firefox's package does not name the
# libraries that it needs even without a screen.
channels:
  - conda-forge
dependencies:
  - firefox=157
  - geckodriver=0.37
  - alsa-lib
  - dbus
  - gtk3
