//! The file, the environment and `--set`.

use super::members_of;
use crate::harness::{Finished, Scratch};

#[test]
fn the_environment_overrides_the_file_and_set_overrides_both() {
    for (variable, flag, id) in
        [(None, "", "file"), (Some("b"), "", "variable"), (Some("b"), "--set fields.id=c", "flag")]
    {
        let scratch = Scratch::new();
        scratch.write("input", "a,b,c,text\nfile,variable,flag,hello\n");
        scratch.write(
            "settings.toml",
            "\u{feff}kind = 'Posts'\r\n[source]\r\ninput = 'input'\r\n[fields]\r\nid = 'a'\r\n",
        );
        let mut command = scratch.command(&format!("run settings.toml {flag}"));
        command.envs(variable.map(|name| ("FITSTREAM_FIELDS__ID", name))).env("FITSTREAM_DATA", "no setting");
        Finished::from(command.output().unwrap()).succeeds();
        assert_eq!(members_of(&scratch), [format!("{id} null")]);
    }
}

#[test]
fn a_misspelt_variable_is_bad_usage() {
    let scratch = Scratch::new();
    let output = scratch.command("run --kind posts --input input").env("FITSTREAM_WINDOW__SISE", "1h").output();
    Finished::from(output.unwrap()).fails(2, &["window.sise", "did you mean `window.size`"]);
}

#[test]
fn data_in_the_place_of_the_settings_is_told_where_it_goes() {
    let scratch = Scratch::new();
    scratch.write("posts.jsonl", "{\"text\": \"hello\"}\n");
    Finished::from(scratch.command("run --kind posts posts.jsonl").output().unwrap())
        .fails(2, &["posts.jsonl", "data goes after --input"]);
}
