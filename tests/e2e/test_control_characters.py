"""Users' text reaches the terminal with its control characters masked."""

from harness import Case

EVIL = "a\x1b]0;x\x07\x9b2J\rb"
MASKED = "a?]0;x???2J?b"


class ControlCharacters(Case):
    def assert_masked(self, *words, code=0):
        done = self.gpuio(*words, code=code)
        text = done.stdout + done.stderr
        self.assertNotRegex(text, "[\x00-\x09\x0b-\x1f\x7f-\x9f]")
        self.assertIn(MASKED, text)

    def test_in_a_name(self):
        for words in "", "--dry-run", "--bs 4k,8k", "--repeat 2":
            with self.subTest(words):
                self.assert_masked("run --engine null --ops 10 --name", [EVIL], words)

    def test_in_the_names_of_jobs(self):
        name = EVIL.replace("\r", "?").replace("]", "?")
        (self.dir / "job.ini").write_text(f"engine=null\nops=10\nbs=4k,8k\n[{name}]\n[b]\n")
        for words in "", "--dry-run":
            done = self.gpuio("run job.ini", words)
            self.assertNotRegex(done.stdout + done.stderr, "[\x07\x1b\x9b]")

    def test_the_result_keeps_the_name(self):
        result = self.result("run --engine null --ops 10 --name", [EVIL])
        self.assertEqual(result["points"][0]["name"], EVIL)

    def test_in_a_path(self):
        self.assert_masked("run --size 64k --dry-run --dir", [EVIL])
        self.assert_masked("run --size 64k --dir", [EVIL])
        for command in "topo", "doctor", "check --size 16m --runtime 10ms", "clean":
            with self.subTest(command):
                self.assert_masked(command, [EVIL])

    def test_in_an_error(self):
        self.assert_masked("run --engine", [EVIL], code=2)
        self.assert_masked("import", [EVIL], code=2)
