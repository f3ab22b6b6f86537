cast(num AS int)
cast('1.9' AS int)
cast('' AS double)
cast(s AS boolean)
cast(us AS date)
cast('2016-02-30' AS date)
timestamp(us)
cast(l AS int)
cast(odd AS bigint)
cast(m AS decimal(4,2))
cast(x AS decimal(4,2))
cast(d AS int)
i / n
x / 0
m / n
i % n
x % n
i div n
i + 2147483647
l * l
sum(9223372036854775807 - id)
s + 1
i + '1.5'
coalesce(i, 'none')
s = 1
b + 1
b = 1
to_date('07/04/96', 'MM/dd/yyyy')
to_date('7/4/1996', 'MM/dd/yyyy')
to_date('2016-01-10 10:00:00', 'yyyy-MM-dd')
unix_timestamp('2016-01-10')
date_format(d, 'YYYY-ww')
make_date(2016, 2, 30)
from_utc_timestamp(ts, 'Mars/Base')
split(s, ',')[3]
element_at(array(1), 0)
split_part(s, ',', 0)
regexp_extract(s, 'a')
to_number(num, '99')
raise_error('stop')
