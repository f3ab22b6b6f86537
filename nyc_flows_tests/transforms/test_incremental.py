"""Nodes, recipes and DataFrame code go through the same planner as SQL."""

FLOW = """
    read:
      rides: {connection: src, prefix: rides/}
      zones: {connection: src, match: zones.csv}
    transform:
      cleaned: {input: rides, wrangle: ["set-type :zone string", "filter-rows-on condition-false fare > 0"]}
      named: {join: {left: cleaned, right: zones, keys: {zone: id}}, drop: [id]}
      by_zone: {input: named, group_by: name, aggregate: {fares: sum(fare)}}
      by_day: {python: by_day.py, inputs: [named]}
"""
BY_DAY = """
    def transform(session, inputs):
        days = inputs[0].withColumn("day", F.to_date("pickup"))
        return days.groupBy("day").agg(F.sum("fare").alias("fares"))
"""


def test_a_new_month_computes_one_slice_of_each(site):
    site.flow(FLOW)
    site.write("team/f/by_day.py", BY_DAY)
    site.write("src/zones.csv", "id,name\n1,Bronx\n")
    for month in ("01", "02", "03"):
        site.write(f"src/rides/2016-{month}.csv", f"pickup,zone,fare\n2016-{month}-05 10:00:00,1,2.5\n,1,-1\n")
        outcomes = site.build()
    found = {o.ref.name: (o.strategy, o.computed) for o in outcomes.values() if o.ref.name not in ("rides", "zones")}
    assert found == {"cleaned": ("map", 1), "named": ("map", 1), "by_zone": ("combine", 1), "by_day": ("by_month", 1)}
    assert site.rows("by_zone") == [("Bronx", 7.5)]
