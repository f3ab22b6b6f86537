-- Literals
1
-2147483648
2147483648
12345678901234567890
1.50
0.05
-.5
1e3
2.7D
1L
1Y
1.5BD
1.5F
NULL
"green"
'a' 'b'
'tab\there \'q\' \\ \d \u00e9'
r'\d'
DATE '2016-01-10'
TIMESTAMP '2016-01-10 10:00:00+02:00'

-- Casts
cast(x AS int)
cast(2.7D AS int)
cast(m AS int)
cast(w AS bigint)
cast(f AS bigint)
cast(b AS int)
cast(b AS decimal(3,1))
cast(i AS boolean)
cast(x AS boolean)
cast(m AS boolean)
cast(i AS tinyint)
cast(l AS double)
cast(x AS float)
cast(f AS double)
cast(m AS double)
cast(x AS decimal(12,2))
cast(x AS decimal)
cast(x AS decimal(20,4))
cast(f AS decimal(20,10))
cast(m AS decimal(8,1))
try_cast(odd AS decimal(10,2))
try_cast(odd AS int)
try_cast(l AS int)
try_cast(m AS decimal(3,1))
cast(x AS string)
cast(odd AS string)
cast(f AS string)
cast(m AS string)
cast(w AS string)
cast(0.05 AS string)
cast(b AS string)
cast(l AS string)
cast(d AS string)
cast(ts AS string)
cast(s AS varchar(3))
cast(cast(s AS binary) AS string)
try_cast(num AS int)
try_cast(num AS bigint)
try_cast(num AS double)
try_cast(num AS decimal(6,1))
try_cast(num AS boolean)
try_cast(s AS int)
cast(' TRUE ' AS boolean)
cast('n' AS boolean)
cast('1.5d' AS double)
cast('-Infinity' AS double)
cast('nan' AS double)
cast('5e-5' AS decimal(10,2))
cast('5e-3' AS decimal(10,2))
cast('1.' AS decimal(10,2))
cast(ts AS long)
cast(ts AS double)
cast(ts AS decimal(20,3))
cast(ts AS date)
cast(d AS timestamp)
cast(i AS timestamp)
cast(x AS timestamp)
cast(m AS timestamp)
cast(`when` AS timestamp)
cast(`when` AS date)
cast(cast(`when` AS timestamp_ntz) AS string)
try_cast(us AS date)
try_cast(us AS timestamp)
try_cast('2016/01/10' AS date)
try_cast('2016-01-10 24:00:00' AS timestamp)
timestamp('2016-01-10 10')
timestamp('2016-01-10 10:00:00 +0530')
timestamp('2016-01-10 10:00:00+5')
timestamp('2016-01-10 10:00:00 UTC')
timestamp('2016-01-10 10:00:00 EST')
timestamp('2016-01-10 10:00:00.1234567')
timestamp('2016-01-10 ')
timestamp(d)
date(ts)
int(x)
string(i)
double(m)
bigint(b)
x::int
timestamp(substr(ts, 1, 10))
substr(ts, 1, 10)
cast(array(x, 1.9) AS array<int>)
cast(named_struct('a', x) AS struct<z: int>)
cast(map('a', x) AS map<string, int>)

-- Arithmetic
i + n
i - l
i * x
i / 2
l / 3
i / nullif(n, 0)
i % 3
x % 2
m % 2
m % 0.3
i div 2
m div 0.3
-i
-m
f + f
f * i
f / 2
f + m
cast(i AS tinyint) + 1Y
cast(NULL AS int) / 0
i + NULL
i + '1'
x + '1.5'
'3' / 2
m * '2'
'2' * i
pmod(i, 3)
pmod(i, -3)
pmod(x, 2)
pmod(m, cast(0.7 AS decimal(38,12)))
mod(i, -3)
abs(i)
abs(m)
abs('-1')
i & 6
i | n
i ^ l
~i
shiftright(i, 1)
shiftleft(id, 3)
try_divide(i, n)
try_divide(m, n)
try_add(i, 2147483647)
try_multiply(l, l)
try_subtract(x, 1)
try_mod(i, n)
CASE WHEN n <> 0 THEN i / n END
if(n = 0, NULL, m / n)
m + m
m - w
m + 1
m + i
m + l
m * m
m * 100
m * i
m * 1.5
m * w
m * x
m / 3
m / w
w / 7
1 / w
i / 3.0
l / 7.0
2.0 / 3
m / w * 100
100.0 * i / 7
cast(m AS decimal(18,2)) * cast(m AS decimal(18,2))
cast(m AS decimal(38,10)) / 3
cast(m AS decimal(38,18)) + w
cast(m AS decimal(38,18)) * cast(m AS decimal(38,18))
cast(m AS decimal(38,18)) / cast(w AS decimal(38,18))
(m / 3) * (m / 7) / w

-- Rounding and mathematics
round(x)
round(x, 2)
round(x, 4)
round(x, -1)
round(odd, 2)
round(f, 1)
round(1.005F, 2)
round(m)
round(m, 1)
round(m, 5)
round(m, -1)
round(i, -1)
round(l, -2)
round(i, 1)
round(i / 3, 2)
round('2.5')
bround(x)
bround(x, 2)
bround(m, 1)
bround(i, -1)
rint(x)
floor(x)
ceil(x)
floor(m)
ceil(m)
floor(i)
ceiling(w)
sign(i)
signum(odd)
sqrt(i)
cbrt(i)
exp(n)
ln(x)
log(i)
log(2, i)
log10(x)
log2(i)
log1p(x)
pow(i, 2)
power(x, 0.5)
sin(x)
cos(i)
tan(n)
asin(x)
acos(x)
atan(x)
atan2(i, n)
sinh(n)
cosh(n)
tanh(x)
degrees(x)
radians(i)
hypot(i, n)
pi()
width_bucket(i, 0, 10, 5)
width_bucket(x, 3, -3, n)
factorial(n)
e()
rand() < 1
cast(cast(rand() * 0 AS int) AS string)
round(round(round(round(round(x / 3, 6) / 3, 5) / 3, 4) / 3, 3) / 3, 2)

-- Nulls and conditions
coalesce(i, l)
coalesce(i, x)
coalesce(m, 0)
coalesce(m, w)
coalesce(f, 1)
coalesce(d, ts)
coalesce(i, '5')
coalesce(d, '2000-01-01')
coalesce(NULL, s, 'none')
nvl(s, 'x')
ifnull(x, 0)
nvl2(i, 1, 2.5)
nullif(i, 7)
nullif(l, 3)
nullif(s, '')
nullif(x, 0)
if(b, i, m)
isnull(i)
isnotnull(s)
isnan(odd)
nanvl(odd, 0)
zeroifnull(i)
nullifzero(i)
equal_null(i, NULL)
greatest(i, n, NULL)
least(x, m)
greatest(d, ts)
least(s, 'b')
decode(i, 7, 'seven', NULL, 'none', 'other')
CASE WHEN i > 0 THEN 1 WHEN i < 0 THEN 0.5 END
CASE i WHEN 7 THEN 'a' WHEN '0' THEN 'b' ELSE 'c' END
i = n
i <=> NULL
i IS DISTINCT FROM 7
i IS NOT NULL
b IS TRUE
b IS NOT FALSE
NOT b
!b
b AND i > 0
b OR NULL
NOT i = 7 AND b OR n = 3
i IN (7, 0)
i NOT IN (7, NULL)
i IN ('7', 1.0)
g IN ('a', 'c')
i BETWEEN -7 AND 1.5
i = '7'
x > '1.5'
m = 2.5
x = 2.675
f = 0.1
l = 9007199254740992
l = '9007199254740992'
odd > 1e300
odd = odd
d > '2016-01-10'
d = '2016-01-10 12:00:00'
ts >= '2016-01-10'
d = ts
ts BETWEEN '2016-01-01' AND '2016-03-31'
s < 'a'
b = 'true'

-- Text
concat(s, '-', i)
concat(x, d)
s || m
concat_ws('-', s, NULL, i)
concat_ws(',', g)
concat_ws(',', array(g, s), 'z')
concat_ws(g, 'a', 'b')
length(s)
length(x)
length(trim(x)) != 0
octet_length(s)
bit_length(s)
upper(s)
lower(s)
initcap(s)
reverse(s)
reverse(array(i, n))
repeat(g, n)
trim(s)
trim('\t a\n')
ltrim(s)
rtrim(s)
trim(BOTH 'Hd' FROM s)
trim(LEADING 'a' FROM s)
trim(TRAILING ',3' FROM s)
ltrim('a', s)
btrim(s, 'a,')
lpad(s, 9, '*-')
rpad(s, n, '.')
lpad(i, 5, '0')
lpad(s, 20, '')
rpad(g, 3)
left(s, n)
right(s, n)
substring(s, n)
substring(s, n, 3)
substr(s, 0, 2)
substr(s, -3, n)
substr(s, 2, 3)
substring(s FROM 2 FOR 2)
substr(l, 1, 4)
substr(ts, 12, 2)
substring_index(s, ',', n)
substring_index(s, ' ', -1)
split_part(s, ',', 2)
split_part(s, ',', -2)
overlay(s PLACING '_' FROM 2)
overlay(s, 'xy', 3, 0)
instr(s, 'l')
instr(s, '')
locate('l', s, 4)
locate('l', s, n)
position('b' IN s)
find_in_set('b', s)
contains(s, 'll')
startswith(s, 'a')
endswith(s, ',')
replace(s, 'l', 'L')
replace(s, ',')
translate(s, 'abc', 'X')
ascii(s)
char(i + 65)
space(n)
md5(s)
sha1(s)
sha2(s, 256)
hex(i)
hex(s)
base64(cast(s AS binary))
base64(repeat(s, 9))
cast(unbase64('aGk=') AS string)
length(uuid())
format_number(x, 2)
format_number(m, 1)
format_number(i * 1000, 0)
format_number(l, 0)
format_string('%s-%03d %5s %.2f%%', g, id, id, coalesce(x, 0))
try_to_number(num, '99')
try_to_number(num, 'S9.9')
to_number('-$12,345.60', 'S$999,099.99')
try_to_number('$345', 'S$999,099.99')
try_to_number('$5', 'S$999,099.99')
try_to_number('1234', '9,999')
try_to_number('12', '000')
try_to_number('1,23', '9,999')
format_string('%5d|%-4s|%.2f', i, g, x)
try_to_number('7 0', '99')
to_number(0.0, '99.99')
get_json_object('{"a": {"b": [1, "x"]}}', '$.a.b[1]')
get_json_object('{"a": {"b": 1.50}}', '$.a')
get_json_object(s, '$.a')
s LIKE 'H%'
s NOT LIKE '%a_'
s LIKE '%\\_1\\%'
s LIKE '%\_1\%'
s LIKE '%!%' ESCAPE '!'
s ILIKE 'h%D'
s LIKE ANY ('a%', 'H%')
s LIKE ALL ('a%', '%3')
s NOT LIKE ANY ('a%', '%3')
i LIKE '%7'
s RLIKE '\\d{2}'
s NOT RLIKE '^[a-z]'
regexp_like(s, '(?i)^HE')
regexp_extract(s, '([a-z])(\\d+)', 2)
regexp_extract(s, '(\\w+) ')
regexp_extract(s, '\\d+', 0)
regexp_extract_all(s, '(\\d)(\\d)?', 2)
regexp_replace(s, '[aeiou]', '')
regexp_replace(s, '(\\w)(\\d+)', '$2<$1>\\$')
regexp_replace(s, '\\s+', g)
regexp_replace(s, 'l*', '')
regexp_replace(s, '^\\s*', '>')
regexp_count(s, '\\d+')
regexp_substr(s, '\\d\\d')
split(s, ',')
split(s, '\\d+')
split(s, '')
split(s, ',', 2)
split(s, '[ ,]')[0]

-- Dates and times
year(d)
quarter(ts)
month('2016-03-01')
day(ts)
dayofmonth(d)
dayofweek(d)
weekday(d)
dayofyear(ts)
weekofyear(d)
hour(ts)
hour(d)
minute(ts)
second(ts)
hour(`when`)
day('2016-01-10T23:00:00-05:00')
dayname(d)
monthname(ts)
extract(YEAR FROM ts)
extract(dow FROM d)
extract(dayofweek_iso FROM d)
extract(week FROM d)
extract(yearofweek FROM d)
extract(doy FROM d)
extract(second FROM ts)
date_part('hour', ts)
date_part('MON', d)
to_date(ts)
to_date(`when`)
to_date(ts, 'MM/dd/yyyy')
to_date('20160110', 'yyyyMMdd')
to_date(20160110, 'yyyyMMdd')
to_date('10-jan-16', 'dd-MMM-yy')
to_date('07/04/96', 'MM/dd/yy')
to_date('March 5, 2016', 'MMMM d, yyyy')
to_date('2016-03', 'yyyy-MM')
to_date('2016 060', 'yyyy DDD')
to_timestamp(`when`)
to_timestamp(i)
to_timestamp_ntz(`when`) IS NULL
to_char(d, 'yyyy')
to_timestamp('01/10/2016 12:05:09 AM', 'MM/dd/yyyy hh:mm:ss a')
to_timestamp('2016-01-10T10:00:00.12+05:30', "yyyy-MM-dd'T'HH:mm:ss.SSSXXX")
to_timestamp('2016-01-10T10:00:00Z', "yyyy-MM-dd'T'HH:mm:ssX")
to_timestamp('10:30', 'HH:mm')
to_timestamp('10:30', 'hh:mm')
to_timestamp('12:30', 'hh:mm')
try_to_timestamp(us, 'MM/dd/yyyy')
try_to_timestamp(us, 'M/d/yyyy')
try_to_timestamp(us)
try_to_date(us, 'MM/dd/yy')
try_to_timestamp('2016-01-10 24:00:00', 'yyyy-MM-dd HH:mm:ss')
date_format(ts, 'yyyy-MM-dd HH:mm:ss.SSS')
date_format(ts, 'M/d/yy h:m:s a')
date_format(d, 'EEE, EEEE MMM MMMM D Q')
date_format(ts, "yyyyMMdd'T'HH'h' % SSSSSS")
date_format(ts, 'HH:mmXXX Z')
date_format(`when`, 'yyyy-MM')
unix_timestamp(ts)
unix_timestamp(d)
unix_timestamp(ts, 'MM/dd/yyyy')
unix_timestamp('2016-01-10 10:00:00')
to_unix_timestamp('07/04/1996', 'MM/dd/yyyy')
from_unixtime(i)
from_unixtime(x, 'yyyy/MM/dd ss')
unix_seconds(ts)
unix_millis(ts)
unix_micros(ts)
unix_date(d)
date_from_unix_date(i)
timestamp_seconds(x)
timestamp_millis(i)
timestamp_micros(l)
d + make_interval(0, n, 0, i)
ts - make_dt_interval(n, 1, i, 0.5)
make_date(2016, id, 28)
make_timestamp(2016, id, 1, 2, 3, 4.5)
date_trunc('YEAR', ts)
date_trunc('quarter', d)
date_trunc('MM', ts)
date_trunc('week', ts)
date_trunc('DAY', ts)
date_trunc('hour', `when`)
date_trunc('second', ts)
trunc(d, 'month')
trunc(ts, 'YY')
trunc(d, 'week')
last_day(d)
last_day(ts)
next_day(d, 'Sun')
date_add(d, n)
date_add(ts, 1)
date_sub(d, n)
dateadd(d, 1)
add_months(d, n)
add_months(ts, 1)
d + 1
d - n
datediff(d, ts)
datediff(ts, '2016-01-01')
months_between(ts, d)
months_between(d, '2016-02-29')
months_between(ts, '2016-01-15', false)
timestampadd(HOUR, n, ts)
timestampadd(MONTH, 1, d)
dateadd(QUARTER, n, ts)
timestampdiff(MINUTE, d, ts)
timestampdiff(DAY, ts, d)
timestampdiff(MONTH, d, ts)
timestampdiff(MONTH, d, DATE '2016-02-29')
datediff(YEAR, ts, DATE '2018-02-28')
timestampdiff(WEEK, ts, d)
d + INTERVAL 1 DAY
d + INTERVAL 1 MONTH
d - INTERVAL '2' YEAR
d + INTERVAL 2 HOURS
d + INTERVAL 2 WEEKS
ts + INTERVAL 1 DAY 2 HOURS
ts - INTERVAL '1 day 30 minutes'
ts + INTERVAL 1.5 SECONDS
ts + INTERVAL -3 MONTHS
ts + n * INTERVAL 1 HOUR
cast(ts - d AS long)
cast(d - DATE '2016-01-01' AS int)
ts - d > INTERVAL 30 DAYS
(unix_timestamp(ts) - unix_timestamp(d)) / 60
from_utc_timestamp(ts, 'America/New_York')
to_utc_timestamp(ts, 'America/New_York')
from_utc_timestamp(ts, '+05:30')
to_utc_timestamp(ts, 'GMT-3')
from_utc_timestamp(ts, 'PST')
from_utc_timestamp(d, 'EST')
to_utc_timestamp(ts, if(b, 'Asia/Tokyo', 'Europe/Paris'))
cast(convert_timezone('Europe/Paris', 'Asia/Kolkata', ts) AS string)
current_date > d
current_date() > d
year(now()) > 2000
current_timestamp() > ts

-- Arrays, maps and structs
array(i, x)
array(i, n)[1]
element_at(array(i, n), -1)
try_element_at(split(s, ','), 3)
get(split(s, ','), n)
size(split(s, ','))
array_contains(array(i, 1), n)
array_contains(array(i, 1), 7)
array_contains(split(s, ','), 'b')
array_position(array(i, n), 2)
array_distinct(array(n, i, n, NULL, 2))
array_union(array(i, 1), array(1, n))
array_intersect(array(i, 1, 2), array(2, n))
array_except(array(i, 1, 2), array(n))
array_remove(array(i, n), 2)
array_append(split(s, ','), g)
array_prepend(split(s, ','), g)
array_repeat(g, n)
array_compact(array(i, 1))
array_min(array(i, n))
array_max(array(x, 1))
array_join(array(g, s), '|')
array_join(split(s, ','), '|')
sort_array(array(i, 3, n))
sort_array(array(i, 3, n), false)
array_sort(array(i, 3))
slice(split(s, ','), 2, 2)
slice(split(s, ','), -2, 1)
flatten(array(split(s, ','), array('z')))
concat(split(s, ','), array(g))
sequence(1, n)
sequence(0, 10, id)
sequence(d, d + 2)
sequence(d, d + 70, INTERVAL 1 MONTH)
transform(array(x, 2.5), v -> cast(v AS int) + i)
transform(array(i, n), (v, at) -> v * at)
filter(array(i, n), v -> v > 0)
exists(array(i, 1), v -> v > 5)
forall(array(i, 1), v -> v > 0)
map('a', i, 'b', x)
map('a', i)['a']
element_at(map(1, s), id)
map_from_arrays(array('a'), array(i))
coalesce(split(s, ','), array())
map_keys(map('a', i))
map_values(map('a', i))
map_contains_key(map(1, s), id)
size(map('a', i))
named_struct('a', i, 'B', s)
named_struct('a', i).a
struct(i, s AS text, 1)
-- Line breaks and classes in regular expressions
concat(s, '\r\n') RLIKE '[a-z,]$'
regexp_extract(concat(s, '\r\nx'), '(.*)', 1)
regexp_extract(concat(s, '\r\nx'), '(?s)(.*)', 1)
regexp_extract(concat(s, '\n'), '(\\w+)$', 1)
regexp_replace(concat(s, char(11), '\n'), '\\s+$', '')
regexp_replace(s, '[\\p{Punct}\\s]|\\Q.\\E', '')
-- Decimal places, JSON paths and entries
ceil(m, 1)
floor(m, -1)
ceil(i, -1)
bin(i)
elt(2, g, s)
get_json_object('{"a b": [{"c": 1}]}', "$['a b'][0].c")
arrays_overlap(array(i, 1), array(n))
array_join(array(g, s), ',', '?')
map_entries(map_from_entries(array(struct(id, g))))
extract(DAY FROM ts - d)
extract(HOUR FROM ts - d)
extract(SECOND FROM d - ts)
array_join(array(x, odd), ',')
lower(concat(s, 'İ ΟΔΟΣ ΣΟΣ.'))
array(i) < array(2)
struct(g, i) >= struct('b' AS g, 0 AS i)
sort_array(array(struct(g AS k, id AS v), struct('b' AS k, 0 AS v), NULL))
sort_array(array(array(i, 1), array(0)), false)
upper(concat(s, 'ﬁ ŉ ΐ ᾳ'))
to_timestamp(concat(d, ' 23:59:59.999999999'), 'yyyy-MM-dd HH:mm:ss.SSSSSSSSS')
try_to_timestamp(concat('9999-12-31 ', id, '.25'), 'yyyy-MM-dd s.SSS')
try_divide(cast(id % 2 AS decimal(10, 0)) * 100000000000000000000000000, 0.0000001)
s RLIKE concat('^', g, '.')
