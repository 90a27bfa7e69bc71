//! A stand-in for Antigravity's `agy`, which cannot be installed for tests.

use crate::World;

impl World {
    /// Installs the stand-in. Each of its runs plays the next of `runs`: bash, in the verbs of `agy.sh`.
    pub fn install_agy(&self, runs: &[&str]) {
        let program = self.write_script(self.home().join("agy/agy"), include_str!("agy.sh"));
        self.set_command("antigravity", program);
        self.allow_writing(self.home().join("agy"));
        for (index, run) in runs.iter().enumerate() {
            self.write(self.home().join(format!("agy/{}.sh", index + 1)), run);
        }
    }

    /// Puts `role` on the stand-in, which plays `script` from its start in each of the role's runs.
    pub fn run_role_on_agy(&self, role: &str, script: &str) {
        self.install_agy(&[]);
        self.write(self.home().join(format!("agy/{role}.sh")), script);
        self.add_config(&format!("[team.skills.{role}]\nharness = \"antigravity\"\n"));
    }

    /// The arguments and the stdin of the stand-in's run `number`, counted from 1.
    #[track_caller]
    pub fn agy_run(&self, number: usize) -> (String, String) {
        let read = |kind| self.read(self.home().join(format!("agy/{number}.{kind}")));
        (read("args"), read("input"))
    }

    /// The stdin of each run of `role` on the stand-in, oldest first.
    pub fn agy_inputs_of(&self, role: &str) -> Vec<String> {
        let read = |number: usize, kind| std::fs::read_to_string(self.home().join(format!("agy/{number}.{kind}"))).ok();
        let runs = (1..).map_while(|number| read(number, "role").zip(read(number, "input")));
        runs.filter(|(run_role, _)| run_role.trim_end() == role).map(|(_, input)| input).collect()
    }
}
