description: How green cab riders tip in the rain, in DataFrame code on two feeds

subscribe:
  cabs: cab_domain.rides
  weather: central_park.daily

transform:
  augmented:
    description: Green cab rides with a fare, and the day of each
    python: augmented.py
    inputs: [cabs]
  in_the_rain:
    description: Those rides that began on a rainy day
    python: in_the_rain.py
    inputs: [augmented, weather]
  tip_by_riders:
    description: Tips as a percentage of fares, by the number of riders. TLC records no cash tips
    python: tip_by_riders.py
    inputs: [in_the_rain]
    checks:
      - unique: riders
      - expect: tip_percent BETWEEN 0 AND 100
        severity: warn
    chart: {type: bar, x: riders, y: tip_percent, title: Tip percentage on rainy days}
