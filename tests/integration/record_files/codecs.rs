//! Codecs, and the checksums that formats have.

use super::Files;

const ROWS: [&str; 2] = ["1|a", "2|b"];

#[test]
fn brotli_xz_and_joined_streams_are_read_to_their_ends() {
    let files = Files::written_by(
        r"import bz2, lzma, zlib
parquet('brotli.parquet', {'id': [1, 2], 'v': ['a', 'b']}, compression='brotli')
avro('xz.avro', {'id': 'int', 'v': 'string'}, [(1, 'a'), (2, 'b')], codec='xz')
for name, pack in ('xz', lzma.compress), ('bzip2', bz2.compress), ('two.deflate', zlib.compress):
    Path(name).write_bytes(pack(b'1,a\n') + pack(b'2,b\n'))
brotli = pa.compress(b'1,a\n2,b\n', 'brotli', asbytes=True)
Path('one.br').write_bytes(brotli)
Path('two.br').write_bytes(brotli * 2)
Path('cut.xz').write_bytes(Path('xz').read_bytes()[:-20])",
    );
    for file in ["brotli.parquet", "xz.avro", "xz", "bzip2", "two.deflate", "one.br"] {
        assert_eq!(files.rows(file, "id int, v text"), ROWS, "{file}");
    }
    files.refuses("two.br", "id int, v text", "while decompressing its brotli");
    files.refuses("cut.xz", "id int, v text", "while decompressing its xz");
}

#[test]
fn a_page_that_fails_its_checksum_is_refused() {
    let files = Files::written_by(
        "for version in '1.0', '2.0':
    parquet(version, {'v': ['needle']}, compression='none', write_statistics=False, write_page_checksum=True,
        data_page_version=version, use_dictionary=version == '1.0')
    patch(version, b'needle', b'noodle')",
    );
    for file in ["1.0", "2.0"] {
        files.refuses(file, "v text", "a page fails its checksum");
    }
}

#[test]
fn what_ladle_writes_has_a_checksum_wherever_its_format_can_hold_one() {
    let files = Files::written_by("");
    files.database.execute(
        "CREATE TABLE s AS SELECT n, md5(n::text) AS v, n / 7.0::float8 AS f, n % 2 = 0 AS b, n::numeric(30, 2) AS d
         FROM generate_series(1, 500) n",
    );
    for (folder, flags) in [
        ("parquet", "--format parquet --compression-codec none"),
        ("text", "--compression-codec zstd"),
        ("orc", "--format orc --compression-codec zstd"),
        ("avro", "--format avro --compression-codec zstd"),
    ] {
        files.workspace.import(&files.database, &format!("--table s -m 1 --target-dir {folder} {flags}")).succeeds();
    }
    let checked = files.python(
        r"path = next(Path('parquet').glob('part*'))
assert pq.read_table(path, page_checksum_verification=True).num_rows == 500
for index in range(5):
    chunk, content = pq.read_metadata(path).row_group(0).column(index), bytearray(path.read_bytes())
    content[(chunk.dictionary_page_offset or chunk.data_page_offset) + chunk.total_compressed_size - 1] ^= 1
    try:
        pq.read_table(pa.BufferReader(content), page_checksum_verification=True)
    except OSError as error:
        print('CRC' in str(error))
for folder in 'text', 'orc', 'avro':
    frames = next(Path(folder).glob('part*')).read_bytes().split(b'\x28\xb5\x2f\xfd')[1:]
    print(len(frames) > 0 and all(frame[0] & 4 for frame in frames))
content = bytearray(next(Path('text').glob('part*')).read_bytes())
content[len(content) // 2] ^= 1
Path('flipped.zst').write_bytes(content)",
    );
    assert_eq!(checked.lines().collect::<Vec<_>>(), ["True"; 8]);
    files.export("flipped.zst", "n text, v text, f text, b text, d text").fails_with("flipped.zst");
}
