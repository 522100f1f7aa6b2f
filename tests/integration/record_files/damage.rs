//! Files that are damaged, or that Ladle cannot read for another reason, which the error must then give.

use super::Files;

#[test]
fn each_row_that_a_file_declares_is_accounted_for() {
    let files = Files::written_by(
        r"avro('good.avro', {'id': 'int'}, [(n,) for n in range(50)])
content = Path('good.avro').read_bytes()
start = content.index(content[-16:]) + 16
for name, count in ('fewer', 48), ('zero', 0), ('more', 51):
    Path(name + '.avro').write_bytes(content[:start] + bytes([2 * count]) + content[start + 1:])
for name, count in ('zero', 0), ('fewer', 48):
    parquet(name + '.parquet', {'id': range(50)})
    # The file's count of rows comes just before its list of row groups.
    patch(name + '.parquet', b'\x16\x64\x19\x1c', bytes([0x16, 2 * count, 0x19, 0x1c]))
parquet('all-fewer.parquet', {'id': range(50)})
patch('all-fewer.parquet', b'\x16\x64', b'\x16\x60')
for name, places in ('footer', [b'\x30']), ('all-fewer', [b'\x30', b'\x28']):
    orc(name + '.orc', {'id': range(50)})
    for place in places:
        patch(name + '.orc', place + bytes([50]), place + bytes([48]))
parquet('one.parquet', {'id': range(50)})
orc('one.orc', {'id': range(50)})
for kind in 'parquet', 'orc':
    content = Path('one.' + kind).read_bytes()
    Path('joined.' + kind).write_bytes(content * 2)
    Path('cut-' + kind).write_bytes(content[:-9])",
    );
    // Early writers of Parquet left the total at 0.
    assert_eq!(files.rows("zero.parquet", "id int").len(), 50);
    for (file, cause) in [
        ("fewer.avro", "a block holds more than the rows that it declares"),
        ("zero.avro", "a block holds more than the rows that it declares"),
        ("more.avro", "a block holds fewer rows than it declares"),
        ("fewer.parquet", "it declares 48 rows, and its row groups 50"),
        ("all-fewer.parquet", "its pages hold more rows than it declares"),
        ("footer.orc", "it declares 48 rows, and its stripes 50"),
        ("all-fewer.orc", "a stripe holds more than the rows that it declares"),
        ("joined.parquet", "two files are joined"),
        ("joined.orc", "two files are joined"),
        ("cut-parquet", "cut short"),
        ("cut-orc", "cut short"),
    ] {
        files.refuses(file, "id int", cause);
    }
}

#[test]
fn a_panic_of_the_parquet_crate_becomes_an_error_about_the_file() {
    // The length of the second text is made to reach past the page, and so to swallow that of the third.
    let files = Files::written_by(
        r"parquet('bent.parquet', {'v': ['a', 'b', 'c']}, compression='none', use_dictionary=False)
patch('bent.parquet', b'\x01\0\0\0b', b'\x04\0\0\0b')",
    );
    let run = files.invocation("bent.parquet", "v text").env("RUST_BACKTRACE", "1").run();
    run.fails_with("bent.parquet: as Parquet: in its column \"v\"")
        .says("damaged")
        .never_says("panicked")
        .never_says("backtrace");
}

#[test]
fn a_file_that_cannot_be_read_is_refused_with_the_true_reason() {
    let files = Files::written_by(
        r"import pyarrow.feather, pyarrow.parquet.encryption as pe
class Keys(pe.KmsClient):
    def wrap_key(self, key, name):
        return key.hex()
for name, is_plain in ('secret', False), ('secret-columns', True):
    wishes = pe.EncryptionConfiguration(footer_key='k', column_keys={'k': ['id']}, plaintext_footer=is_plain)
    keys = pe.CryptoFactory(lambda _: Keys()).file_encryption_properties(pe.KmsConnectionConfig(), wishes)
    parquet(name, {'id': [1]}, encryption_properties=keys)
pyarrow.feather.write_feather(pa.table({'id': [1]}), 'feather')
Path('old-avro').write_bytes(b'Obj\0' + bytes(16))
Path('text.parquet').write_text('1\n')
parquet('list.parquet', {'id': [[1]]})
orc('list.orc', {'id': [[1]]})
orc('bare.orc', {'id': [1]})
patch('bare.orc', b'\x08\x0c\x12\x01\x01', b'\x08\x0d\x12\x01\x01')",
    );
    for (file, cause) in [
        ("secret", "it is encrypted Parquet"),
        ("secret-columns", "it is encrypted Parquet"),
        ("feather", "an Arrow or Feather file"),
        ("old-avro", "Avro 1.2"),
        ("text.parquet", "does not start as one"),
        ("list.parquet", "its column \"id\" is a list"),
        ("list.orc", "its column \"id\" is a list"),
        ("bare.orc", "its rows are not structs"),
    ] {
        files.refuses(file, "id int", cause);
    }
}
