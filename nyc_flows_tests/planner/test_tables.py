"""Whole runs of queries whose meaning only DuckDB's own binder gets right."""

EVENTS = "read: {ev: {connection: src, prefix: ev/}}"
BY_TYPE = """
    SELECT (payload::JSON).eventType ->> '$' AS kind, sum((payload::JSON).amountUsd::INT) AS usd FROM {{ev}} GROUP BY 1
"""


def write_events(site):
    for part, amount in (("a", 2), ("b", 3)):
        payload = f'{{"eventType": "buy", "amountUsd": {amount}}}'.replace('"', '""')
        site.write(f"src/ev/{part}.csv", f'x,payload\n{amount},"{payload}"\n{amount * 10},"{payload}"\n')


def test_json_keys_keep_their_letter_case(site):
    write_events(site)
    site.flow(EVENTS, by_type=BY_TYPE)
    assert site.build()["f.by_type"].strategy == "combine"
    assert site.rows("by_type") == [("buy", 10)]


def test_correcting_the_letter_case_of_a_key_recomputes(site):
    write_events(site)
    site.flow(EVENTS, by_type=BY_TYPE.replace("amountUsd", "amountusd"))
    site.build()
    assert site.rows("by_type") == [("buy", None)]
    site.flow(EVENTS, by_type=BY_TYPE)
    site.build()
    assert site.rows("by_type") == [("buy", 10)]


def test_the_largest_few_values_are_those_of_all_slices(site):
    write_events(site)
    site.flow(EVENTS, top="SELECT max(x, 2) AS top FROM {{ev}}")
    site.build()
    assert site.rows("top") == [([30, 20],)]


def test_using_after_a_comma_watches_the_table_that_it_joins(site):
    site.write("src/days.csv", "day,z\n2016-01-01,1\n")
    site.write("src/shops.csv", "shop,z\nfirst,1\n")
    site.write("src/zones.csv", "z,zone\n1,north\n2,south\n")
    reads = ", ".join(f"{name}: {{connection: src, match: {name}.csv}}" for name in ("days", "shops", "zones"))
    site.flow(f"read: {{{reads}}}", placed="SELECT shop, zone FROM {{days}}, {{shops}} JOIN {{zones}} USING (z)")
    site.build()
    site.write("src/shops.csv", "shop,z\nfirst,2\n")
    site.build()
    assert site.rows("placed") == [("first", "south")]


def test_a_sample_is_drawn_once_for_the_whole_table(site):
    site.write("src/zones.csv", "z\n" + "".join(f"{z}\n" for z in range(50)))
    for month in "123":
        site.write(f"src/ev/{month}.csv", "t,z\n" + "".join(f"2016-0{month}-01,{z}\n" for z in range(50)))
    site.flow(
        "read: {ev: {connection: src, prefix: ev/}, zones: {connection: src, match: zones.csv}}",
        sampled="SELECT z FROM {{ev}} JOIN (FROM {{zones}} USING SAMPLE 2 ROWS) USING (z)",
    )
    site.build()
    assert (len(site.rows("sampled")), len(set(site.rows("sampled")))) == (6, 2)
