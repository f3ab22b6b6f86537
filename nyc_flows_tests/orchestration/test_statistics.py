from nyc_flows.orchestration.ui.statistics import column_statistics


def statistics(site, name):
    site.build()
    return {row.pop("column"): tuple(row.values()) for row in column_statistics(site.content(name))}


def test_statistics_are_merged_across_files_by_type(site):
    site.write("src/2016-01.csv", "n,day,paid\n9,2016-01-05,true\n,2016-01-01,true\n")
    site.write("src/2016-02.csv", "n,day,paid,zone\n10,2016-02-01,false,b\n-2,2016-02-03,true,a\n")
    site.flow("read: {t: {connection: src, glob: '*.csv'}}")

    assert statistics(site, "f.t") == {
        "n": (1, "-2", "10"),
        "day": (0, "2016-01-01", "2016-02-03"),
        "paid": (0, "false", "true"),
        "zone": (2, "a", "b"),
    }


def test_what_the_files_do_not_tell_is_left_blank(site):
    site.flow("", t="select [1] as list, {'a': 1} as record, null::int as nothing")
    assert statistics(site, "f.t") == {"list": (None,) * 3, "record": (None,) * 3, "nothing": (1, None, None)}
