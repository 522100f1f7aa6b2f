//! Ladle and Hadoop's own `Configuration` read the same folders of XML.
//!
//! Each folder gives `fs.defaultFS` a scheme that nobody has, which Ladle then names in its refusal.

use crate::support::{Database, Invocation, Workspace, jars, seeds, tests_path};

/// The names and the contents of a folder's files. `{dir}` stands for its path.
type Folder = Vec<(&'static str, Vec<u8>)>;

const VARIABLES: [(&str, &str); 2] = [("FULL", "full"), ("EMPTY", "")];
const KEY: &str = "fs.defaultFS";

fn configuration(body: &str) -> String {
    format!("<configuration xmlns:xi='http://www.w3.org/2001/XInclude'>\n{body}\n</configuration>\n")
}

fn property(name: &str, value: &str) -> String {
    format!("<property><name>{name}</name><value>{value}</value></property>")
}

fn default_is(value: &str) -> String {
    property(KEY, value)
}

/// Every folder has the same files to include.
fn folder(core: impl Into<Vec<u8>>, hdfs: &str) -> Folder {
    let included = |body: &str| configuration(body).into_bytes();
    vec![
        ("core-site.xml", core.into()),
        ("hdfs-site.xml", included(hdfs)),
        ("one.xml", included(&default_is("one:/"))),
        ("a b.xml", included(&default_is("spaced:/"))),
        ("sub/one.xml", included(&default_is("inner:/"))),
        ("sub/outer.xml", included("<xi:include href='one.xml'/>")),
        ("bare.xml", default_is("bare:/").into()),
        ("declared.xml", format!("<?xml version='1.0' encoding='UTF-8'?>\n{}", default_is("declared:/")).into()),
        ("word.txt", "word".into()),
        ("broken.xml", "<configuration>".into()),
    ]
}

fn bodies() -> Vec<String> {
    let values = [
        "\n  <!-- the cluster -->\n  after:/\n",
        "be<!-- a -->tw<?b c?>een:/",
        "<![CDATA[a<b]]>&amp;&#x63;:/",
        "in<b>ne</b>r:/",
        "",
        "${a}:/",
        "${fs.${b}}:/",
        "${spaced}${a}:/",
        "${unset}${a}:/",
        "${a}${unset}:/",
        "${a b}${a}$a${}{a}:/",
        "${a:/",
        "${self}:/",
        "${ping}:/",
        "${fs.default.name}",
        "${env.FULL}${env.EMPTY}:/",
        "${env.NONE}:/",
        "${env.NONE-a}${env.EMPTY-b}${env.FULL-c}:/",
        "${env.NONE:-a}${env.EMPTY:-b}${env.FULL:-c}:/",
        "${env.NONE:-${a}}:/",
    ];
    let variables = [("a", "x"), ("b", "y"), ("fs.y", "nested"), ("spaced", " s "), ("self", "a${self}")];
    let variables = variables.into_iter().chain([("ping", "${pong}"), ("pong", "${ping}")]);
    let variables: String = variables.map(|(name, value)| property(name, value)).collect();
    let mut bodies: Vec<_> = values.iter().map(|value| default_is(value) + &variables).collect();

    let fallback = format!("<xi:fallback>{}</xi:fallback>", default_is("fallback:/"));
    for href in [
        "one.xml",
        "./sub/../one.xml",
        "{dir}/one.xml",
        "file:{dir}/one.xml",
        "file://{dir}/one.xml",
        "file://localhost{dir}/one.xml",
        "file:{dir}/a%20b.xml",
        "a b.xml",
        "sub/outer.xml",
        "bare.xml",
        "missing.xml",
        "file:{dir}/missing.xml",
        "broken.xml",
    ] {
        bodies.push(format!("<xi:include href='{href}'/>"));
        bodies.push(format!("<xi:include href='{href}'>{fallback}</xi:include>"));
    }
    bodies.extend([
        format!("<property name='{KEY}' value='attribute:/'/>"),
        format!("<property name='{KEY}' value='attribute:/'><value>element:/</value></property>"),
        format!("<property><value>first:/</value><name>\n {KEY}\n</name><value>second:/</value></property>"),
        format!("<property><name>{KEY}</name><description>d</description><value>described:/</value></property>"),
        format!("<property><name>{KEY}</name><value/></property>"),
        format!("<property><name>{KEY}</name><final>true</final></property>"),
        format!("<property name='{KEY}' value='final:/' final='true'/>"),
        format!("<property><name>{KEY}</name><value>final:/</value><final>true</final></property>"),
        format!("<property><name>{KEY}</name><value>spaced:/</value><final> true </final></property>"),
        format!("<xi:property><xi:name>{KEY}</xi:name><xi:value>prefixed:/</xi:value></xi:property>"),
        format!("<configuration><group>{}</group></configuration>", default_is("deep:/")),
        format!("<!-- {} -->", default_is("commented:/")),
        "<property><value>nameless:/</value></property>".to_owned(),
        "<include href='one.xml'/>".to_owned(),
        "<xi:include href='missing.xml'><xi:fallback/></xi:include>".to_owned(),
        "<xi:include href='missing.xml'><xi:fallback><xi:include href='one.xml'/></xi:fallback></xi:include>"
            .to_owned(),
        property("fs.default.name", "old:/"),
        property("FS.DEFAULTFS", "upper:/"),
        default_is("a&b:/"),
        default_is("&unknown;:/"),
        "<property>".to_owned(),
        "<undeclared:include href='one.xml'/>".to_owned(),
    ]);
    bodies
}

fn whole_files() -> Vec<Vec<u8>> {
    let plain = configuration(&default_is("é:/"));
    let declared = |encoding: &str| format!("<?xml version='1.0' encoding='{encoding}'?>\n{plain}");
    let latin = |text: &str| text.chars().map(|letter| letter as u8).collect::<Vec<_>>();
    let with_entity = |entity: &str, body: &str| {
        format!("<!DOCTYPE configuration [<!ENTITY more {entity}>]>{}", configuration(body)).into()
    };
    vec![
        Vec::new(),
        "fs.defaultFS=text:/".into(),
        format!("\u{feff}{}", declared("UTF-8")).into(),
        format!("\n{plain}").into(),
        format!("\n{}", declared("UTF-8")).into(),
        format!("{plain}{plain}").into(),
        format!("<?xml-stylesheet type='text/xsl' href='configuration.xsl'?>{}", plain.replace('\n', "\r\n")).into(),
        latin(&plain),
        latin(&declared("ISO-8859-1")),
        declared("no-such").into(),
        format!("\u{feff}{}", declared("UTF-16")).encode_utf16().flat_map(u16::to_le_bytes).collect(),
        with_entity("'inside'", &default_is("a&more;b:/")),
        with_entity("SYSTEM 'word.txt'", &default_is("a&more;b:/")),
        with_entity("SYSTEM 'bare.xml'", "&more;"),
        with_entity("SYSTEM 'declared.xml'", "&more;"),
        with_entity("SYSTEM 'sub/one.xml'", "&more;"),
        with_entity("SYSTEM 'file://{dir}/bare.xml'", "&more;"),
        with_entity("SYSTEM 'missing.xml'", "&more;"),
        with_entity("SYSTEM 'missing.xml'", &default_is("unused:/")),
    ]
}

fn folders() -> Vec<Folder> {
    let bodies = bodies();
    let mut folders: Vec<_> = whole_files().into_iter().map(|file| folder(file, "")).collect();
    folders.extend(bodies.iter().map(|body| folder(configuration(body), "")));
    for seed in seeds("SEEDS", 50) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut pick = || bodies[random.usize(..bodies.len())].as_str();
        folders.push(folder(configuration(&[pick(), pick()].concat()), pick()));
    }
    folders
}

#[test]
fn means_what_it_means_to_hadoop() {
    let (database, workspace) = (Database::sqlite().with_rows(1), Workspace::new());
    let folders = folders();
    for (number, files) in folders.iter().enumerate() {
        let path = workspace.path(&number.to_string()).display().to_string();
        for (name, bytes) in files {
            let filled = str::from_utf8(bytes).map_or(bytes.clone(), |text| text.replace("{dir}", &path).into());
            workspace.write(&format!("{number}/{name}"), filled);
        }
    }
    let class_path = jars("services/hadoop/pom.xml", None).join("*");
    let program = tests_path("integration/storage/DefaultFileSystems.java");
    let line =
        format!("-XX:TieredStopAtLevel=1 -cp '{}' '{}' {}", class_path.display(), program.display(), folders.len());
    let hadoop = Invocation::new("java", &line, &workspace.path("")).envs(VARIABLES).run();
    let answers: Vec<_> = hadoop.succeeds().stdout.split_terminator('\0').collect();
    assert_eq!(answers.len(), folders.len());

    let mut differences = Vec::new();
    for (number, (files, answer)) in folders.iter().zip(answers).enumerate() {
        let import = workspace.ladle(&format!("import {} --table t -m 1 --target-dir out-{number}", database.login()));
        let outcome = import.env("HADOOP_CONF_DIR", workspace.path(&number.to_string())).envs(VARIABLES).run();
        let is_the_same = match answer.strip_suffix(":/") {
            Some(scheme) => outcome.output().contains(&format!("is on the file system {:?}", scheme.to_lowercase())),
            None if answer == "unset" => outcome.code == Some(0),
            // Hadoop refuses the files, or its value is no URL.
            None => outcome.code != Some(0),
        };
        if !is_the_same || workspace.path(&format!("out-{number}")).exists() != (answer == "unset") {
            let [core, hdfs] = [0, 1].map(|index| String::from_utf8_lossy(&files[index].1));
            differences.push(format!("{core:?}\n{hdfs:?}\nHadoop: {answer:?}\nLadle: {}", outcome.output()));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn that_cannot_be_read_or_names_nothing_sends_no_data_to_the_local_disk() {
    let (database, workspace) = (Database::sqlite().with_rows(1), Workspace::new());
    workspace.write("blank/core-site.xml", configuration(&default_is("\n<!-- to do -->\n")));
    let remote = "<xi:include href='http://127.0.0.1:1/more.xml'><xi:fallback/></xi:include>";
    workspace.write("remote/core-site.xml", configuration(remote));
    workspace.write("circle/core-site.xml", configuration("<xi:include href='core-site.xml'/>"));
    workspace.write("linked/hdfs-site.xml", configuration(""));
    std::os::unix::fs::symlink("gone", workspace.path("linked/core-site.xml")).unwrap();
    for (folder, cause) in [
        ("blank", "fs.defaultFS gives none"),
        ("remote", "reads only local files"),
        ("circle", "includes are nested"),
        ("linked", "core-site.xml\": No such file"),
    ] {
        let import = workspace.ladle(&format!("import {} --table t --target-dir out", database.login()));
        import.env("HADOOP_CONF_DIR", workspace.path(folder)).run().fails_with(cause);
        assert!(!workspace.path("out").exists());
    }
}
