//! The calendars and zones in which Hive, Spark and Impala store dates and times.

use super::Files;

/// By the Julian calendar, day -719164 is 1 January of the year 1, and day -171489 is 15 June 1500.
const OLD_DAYS: &str = "DAY = 86_400_000_000
days = [-719164, -171489, 19905]
columns = {'d': pa.array(days, pa.date32()), 's': stamps([day * DAY for day in days], zone='UTC')}
int96 = dict(use_deprecated_int96_timestamps=True, java=True)
";
const OLD_ROWS: [&str; 3] =
    ["0001-01-01|0001-01-01 00:00:00", "1500-06-15|1500-06-15 00:00:00", "2024-07-01|2024-07-01 00:00:00"];

#[test]
fn old_dates_are_read_in_the_calendar_of_their_writer() {
    let files = Files::written_by(&format!(
        "{OLD_DAYS}spark = {{'org.apache.spark.version': '3.5.1'}}
legacy = {{**spark, 'org.apache.spark.legacyDateTime': '', 'org.apache.spark.legacyINT96': ''}}
parquet('hive4', columns, {{'writer.time.zone': 'UTC', 'writer.date.proleptic': 'false'}}, **int96)
parquet('spark2', columns, {{'org.apache.spark.version': '2.4.8'}}, **int96)
parquet('legacy96', columns, legacy, **int96)
parquet('legacy64', columns, legacy)
parquet('spark3', columns, spark, **int96)
parquet('arrow', columns)
types = {{'d': logical('int', 'date'), 's': logical('long', 'timestamp-millis')}}
rows = [(day, day * DAY // 1000) for day in days]
avro('hive4.avro', types, rows, {{'writer.time.zone': 'UTC', 'writer.proleptic': 'false'}})
avro('legacy.avro', types, rows, legacy)
avro('plain.avro', types, rows)
parquet('leap', {{'d': pa.array([-171596], pa.date32())}}, legacy)"
    ));
    for file in ["hive4", "spark2", "legacy96", "legacy64", "hive4.avro", "legacy.avro"] {
        assert_eq!(files.rows(file, "d date, s timestamp"), OLD_ROWS, "{file}");
    }
    for file in ["spark3", "arrow", "plain.avro"] {
        assert_eq!(files.rows(file, "d date, s timestamp")[1], "1500-06-25|1500-06-25 00:00:00", "{file}");
    }
    files.refuses("leap", "d date", "29 February that only the Julian calendar has");
}

#[test]
fn old_java_has_no_local_mean_time() {
    // Before 1900, java.util.TimeZone has Berlin at one hour, and the newer rules at 53 minutes and 28 seconds.
    let files = Files::written_by(
        "notes = {'org.apache.spark.version': '2.4.8', 'org.apache.spark.timeZone': 'Europe/Berlin'}
parquet('spark', {'s': stamps([micros(1850, 7, 1, 11)], zone='UTC')}, notes)
avro('sqoop.avro', {'d': 'long'}, [(-719164 * 86_400_000 - 3_600_000,)])",
    );
    assert_eq!(files.rows_in_zone("Europe/Berlin", "spark", "s timestamp"), ["1850-07-01 12:00:00"]);
    assert_eq!(files.rows_in_zone("Europe/Berlin", "sqoop.avro", "d date"), ["0001-01-01"]);
}

#[test]
fn a_wall_clock_is_that_of_the_files_zone_by_javas_name() {
    let zones = [("Europe/Berlin", 12), ("GMT+08:00", 18), ("UTC+8", 18), ("-03:00", 7), ("PST", 3), ("CTT", 18)];
    let files = Files::written_by(&format!(
        "ten = micros(2024, 7, 1, 10)
for index, zone in enumerate({:?} + ['Mars/Olympus']):
    notes = {{'writer.time.zone': zone}}
    parquet(f'{{index}}.parquet', {{'s': stamps([ten])}}, notes, java=True, use_deprecated_int96_timestamps=True)
    avro(f'{{index}}.avro', {{'s': logical('long', 'timestamp-millis')}}, [(ten // 1000,)], notes)",
        zones.map(|(zone, _)| zone)
    ));
    for (index, (zone, hour)) in zones.into_iter().enumerate() {
        for format in ["parquet", "avro"] {
            let rows = files.rows_in_zone("Asia/Tokyo", &format!("{index}.{format}"), "s timestamp");
            assert_eq!(rows, [format!("2024-07-01 {hour:02}:00:00")], "{zone} in {format}");
        }
    }
    assert_eq!(files.rows_in_zone("Asia/Tokyo", "0.parquet", "s timestamptz"), ["2024-07-01 10:00:00+00"]);
    files.refuses("6.parquet", "s timestamp", "time zone \"Mars/Olympus\" is unknown");
}

#[test]
fn int96_is_an_instant_from_java_and_a_wall_clock_from_others() {
    let files = Files::written_by(
        "for name in 'impala', 'java':
    parquet(name, {'s': stamps([micros(2009, 1, 1)])}, java=name == 'java', use_deprecated_int96_timestamps=True)",
    );
    assert_eq!(files.rows_in_zone("America/New_York", "impala", "s timestamp"), ["2009-01-01 00:00:00"]);
    assert_eq!(files.rows_in_zone("America/New_York", "java", "s timestamp"), ["2008-12-31 19:00:00"]);
    // TZ is read as Java reads it.
    assert_eq!(files.rows_in_zone("GMT+08:00", "java", "s timestamp"), ["2009-01-01 08:00:00"]);
    assert_eq!(files.rows_in_zone("PST", "java", "s timestamp"), ["2008-12-31 16:00:00"]);
}

#[test]
fn orc_follows_its_writers_zone_into_any_year() {
    // ORC counts from New Year 2015 on the writer's clock, so summer time puts an hour on these.
    let files = Files::written_by(
        "for zone in 'PST', 'CTT':
    orc(zone, {'s': stamps([micros(2024, 7, 1, 11), micros(2999, 7, 1, 11), micros(2999, 1, 1, 11)])})
    patch(zone, b'GMT', zone.encode())",
    );
    assert_eq!(files.rows("PST", "s timestamp"), ["2024-07-01 12:00:00", "2999-07-01 12:00:00", "2999-01-01 11:00:00"]);
    assert_eq!(files.rows("CTT", "s timestamp"), ["2024-07-01 11:00:00", "2999-07-01 11:00:00", "2999-01-01 11:00:00"]);
}

#[test]
fn nanoseconds_go_whole_into_text_and_are_else_a_loss() {
    let files = Files::written_by(
        "nanos = [micros(2024, 7, 1, 12) * 1000 + 123_456_780, micros(1969, 7, 1) * 1000 + 1, 0, None]
parquet('int64', {'s': stamps(nanos, 'ns')})
parquet('int96', {'s': stamps(nanos, 'ns')}, use_deprecated_int96_timestamps=True)
orc('orc', {'s': stamps(nanos, 'ns')})
avro('avro', {'s': ['null', logical('long', 'local-timestamp-nanos')]}, [(time,) for time in nanos])
parquet('others', {'t': pa.array([1], pa.time64('ns')), 'd': pa.array([-1_000_000_001], pa.duration('ns')),
    'z': stamps([1], 'ns', 'UTC')}, store_schema=True)",
    );
    for file in ["int64", "int96", "orc", "avro"] {
        let whole = ["2024-07-01 12:00:00.12345678", "1969-07-01 00:00:00.000000001", "1970-01-01 00:00:00", "NULL"];
        assert_eq!(files.rows(file, "s text"), whole, "{file}");
        files.refuses(file, "s timestamp", "--accept time-precision:s");
        let cut = files.rows(&format!("{file} --accept time-precision:s"), "s timestamp");
        assert_eq!(cut[..2], ["2024-07-01 12:00:00.123456", "1969-07-01 00:00:00"], "{file}");
    }
    assert_eq!(
        files.rows("others", "t text, d text, z text"),
        ["00:00:00.000000001|-00:00:01.000000001|1970-01-01 00:00:00.000000001+00:00"]
    );
}
