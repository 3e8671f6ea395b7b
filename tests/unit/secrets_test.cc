// What is masked and what stays readable. Every secret here is made up.
#include "forensics/trace/secrets.h"

#include <ctime>
#include <random>

#include "base/hash.h"
#include "tests/support/job_test.h"

namespace tfguard::test {
namespace {

// In these tables, each secret stands between < and >.
std::string with_secrets_shown(std::string text) {
  std::erase_if(text, [](char c) { return c == '<' || c == '>'; });
  return text;
}

std::string with_secrets_masked(std::string text) {
  for (size_t at = 0; (at = text.find('<')) != std::string::npos;)
    text.replace(at, text.find('>') + 1 - at, kSecretMask);
  return text;
}

Words masked_command(const Words& command) {
  Process process;
  process.command = command;
  mask_secrets(process);
  return process.command;
}

TEST(Secrets, AreMaskedInText) {
  for (const char* row : {
           "train.py --hf-token=<plum> --password <pear> -token <fig> --api_key <kiwi> --lr 1",
           "db.password=<plum> +wandb.apiKey=<pear> model.depth=3",
           "HF_TOKEN=<plum> AWS_SECRET_ACCESS_KEY=<a/b+c> PGPASSWORD=<p!1> KEY=<fig> python x.py",
           R"({"user": "ann", "password": "<two \" words>", "auth": {"token":"<fig>"}})",
           R"("{\"client_secret\": \"<plum>\", \"depth\": 3}")",
           "login(token='<plum>', add=True); os.environ['HF_TOKEN'] = b\"<pear>\"",
           "os.environ.setdefault('WANDB_API_KEY', '<plum>')",
           "[('user', 'ann'), (u'password', u'<plum>'), (b'X-Api-Key', b'<pear>')]",
           "Command '['wandb', 'login', '<0123456789abcdef0123>']' returned 1",
           "get(url, auth=<('ann', 'plum')>)",
           "Command '['get', '--password', '<plum>', '--token=<two words>']' returned 1",
           "password: <plum>\nuser: ann",
           "Invalid token: <plum> or API key: <pear>",
           "wrong password '<plum>' for ann",
           "token <a1b2c3d4e5f6a7b8> has expired",
           "curl -H 'Authorization: Bearer <plum>' -u ann:<pear> host",
           "{'Authorization': 'Basic <cGx1bQ==>', 'X-Api-Key': '<pear>'}",
           "sent Bearer <Plum.1> and Cookie: <a=1; b=2>",
           "no route to postgres://<ann:plum>@db:5432/runs",
           "git+https://<plum>@host/a.git and redis://<:p@ss>@host",
           "s3://<ann:a/b#c>@bucket/x",
           "cannot reach ann:<plum>@db.example:3306 or bob:<pear>@10.0.0.1",
           "https://host/x?X-Amz-Credential=<a%2Fb>&X-Amz-Signature=<12ab>&X-Amz-Expires=60",
           "url: /blob?sv=2020&sig=<plum%3D>&key=<pear> (Caused by a timeout)",
           "/cache/https://<ann:plum>@host/libx.so: cannot open shared object file",
           "/runs/token=<plum>/lib:/usr/lib",
           "bad <hf_MadeUpMadeUpMadeUpMadeUp>, <ghp_madeupmadeup> and <AKIAMADEUPMADEUP>.",
           "<sk-proj-madeup_MadeUpMadeUpMadeUpMadeUp> <eyJtYWRlIjoidXAifQ.bWFkZQ.dXA>",
           "-----BEGIN RSA PRIVATE KEY-----<\nbWFkZQ\n>-----END RSA PRIVATE KEY-----\nis bad",
           "--api_key_openai=<plum> --token_hf <pear> --password_db <fig> --secret_key_base <kiwi>",
           "--api_keys <a,b> --passwords <plum> --wandbkey <pear> --key_wandb=<fig>",
           "Namespace(password_db='<plum>', api_key_other='<a1b2c3>') PASSWORD_PROD=<pear>",
           "--ssh_pass <plum> --email_pass <pear> --pg_pass <fig> --dbpass <Summer2024!>",
           "--nas_pass <Summer2024!> --naspass <p@ss> --vpn-pass=<plum42>",
           "--roboflow_key <rfAbCdEfGh1JkLmN0pQr> --tokens <a1b2c3d4e5f6a7b8>",
           "--pinecone_key <1b4e28ba-2fa1-41d2-883f-abcdefab1ace>",
           R"('a\n<hf_MadeUpMadeUpMadeUpMadeUp>\t<ghp_madeupmadeup>\ntoken: <plum>')",
           R"(\x1b[1;31m<ghp_madeupmadeup>\x00<ghp_madeupmadeup> C:\token=<plum>)",
           "\033[31m<ghp_madeupmadeup>\033[m<ghp_madeupmadeup> Bearer%20<ghp_madeupmadeup>",
           "Incorrect API key provided: <0123456789abcdef0123456789abcdef01234567>.",
           "the token you sent was '<a1b2c3d4e5f6a7b8>'",
           "postgresql://<ann:p@ss/w0rd>@db/x and scheme://<ann:12/xyz>@db",
           "git+https://<ann:plum>@host.example/a.git@main docker://<ann:plum>@hub/a@sha256:12",
           "No such file: 'https:/<plum>@host/x' or '/work/s3:/<ann:a/b>@bucket/x'",
           "https://hooks.slack.com/services/T0000/B0000/<MadeUpMadeUpMadeUpMadeUp> failed",
           "https://discord.com/api/webhooks/1234567/<made-up_MadeUpMadeUpMadeUp>?wait=1",
           "with url: /bot123456789:<AAmade-up_MadeUpMadeUpMadeUp>/sendMessage",
           "--notify_webhook <https://chat.example/x> WEBHOOK_URL=<https://chat.example/y>",
           "sshpass -p <plum> ssh -p 22 host; /usr/bin/mysql -u root -p<pear> runs",
           "docker login -u ann -p <plum> hub.example",
           "mysqldump -p'<two words>' runs; redis-cli -h db -a <plum>",
           "['sshpass', '-p', '<plum>', 'ssh'] ['mysql', '-p<pear>', 'runs']",
           "nonnumeric port: '<Summer2024>@host'",
           "a cut text ends in password='<plum and>",
       }) {
    EXPECT_EQ(without_secrets(with_secrets_shown(row)), with_secrets_masked(row));
    EXPECT_EQ(without_secrets(with_secrets_masked(row)), with_secrets_masked(row));
  }
}

TEST(Secrets, OrdinaryTextStays) {
  for (const char* text : {
           "--tokenizer bert --max_tokens 512 --pad_token_id 0 --key-dim 64 --label_key y",
           "--eos_token </s> --mask-token=[MASK] padToken=0 --forward_pass 2 --bypass x",
           "--use_auth_token --epochs 3 --use_auth_token=True token=None",
           "--password-file /run/db --model hf_BertForMaskedLM --task sk-learn-baseline",
           "KeyError: 'x' KeyError: '0123456789abcdef0123' AuthorizationError: denied!",
           "--user_tokens 512 --pass_through float32",
           "Unexpected token: '}' and Unexpected token < in JSON",
           "Key InceptionResnetV2/Conv2d_1a/weights not found in checkpoint",
           "You must feed a value for 'token:0' and 'embed/token:1'",
           "the token is missing, and a Bearer token or a password is required",
           "sorted(rows, key=len); columns = ['token', 'label']; token == other",
           "/data/secret: cannot open shared object file",
           "libx.so: undefined symbol: ns::token::get@LIB_1",
           "/a/token:/b/password:/c PWD=/home/ann TOKEN= python",
           "https://host:8080/a@b?page=2 docker://ubuntu:24.04@sha256:12 hf://models/x@main",
           "ubuntu:24.04@sha256:12ab metric:recall@10 ann@host:/data",
           "--tokenizer_name t5-base --token_type_ids 1 --num_passes 3 --key_dim 64 KEY_DIM=64",
           "--max_new_tokens 512 --keys image,label --token_encoder resnet50 --secret_size 100",
           "--first_pass greedy --opt_pass layout_v2 --lowpass 0.5 --auth_method oauth2",
           "--backbone_key MobileNetV3Large --label_key y --commit 0123456789abcdef0123",
           "NoCredentialsError: Unable to locate credentials.json: no such file",
           "http://localhost:5000/models/x@best https://hub.example:8443/x@main",
           "/a/lib:/ann@corp/lib:/srv/services/Training/a_long_name_of_an_experiment",
           "mysql -p runs\nmkdir -p out; python x.py -pretrained, nonnumeric port: 'http'",
           "python -u train.py --region ASIA_PACIFIC",
           "",
       })
    EXPECT_EQ(without_secrets(text), text);
}

TEST(Secrets, AreMaskedInACommand) {
  for (const Words& row : {
           Words{"python", "x.py", "--password", "<two 'words'>", "--token=<a b;c)>", "-v"},
           {"x", "-token", "<-plum>", "--key", "<pear>", "db.password=<a b>", "depth=3"},
           {"x", "DB.PASSWORD", "<plum>", "--unit", "token", "data.txt"},
           {"x", "--use_auth_token", "--tokenizer", "bert", "--max_tokens", "512"},
           {"x", "--use_auth_token", "--password", "<plum>"},
           {"x", "--config", R"({"api_key": "<plum>", "depth": 3})"},
           {"sh", "-c", "HF_TOKEN=<plum> python x.py --password '<a b>' --lr 1"},
           {"python", "-c", "login(token='<plum>'); train()"},
           {"curl", "-H", "Authorization: Bearer <plum>", "-u", "ann:<a b>"},
           {"x", "--password_db", "<a b>", "--nas_pass", "<Summer2024!>", "--key_dim", "64"},
           {"sshpass", "-p", "<a b>", "ssh", "-p", "22"},
           {"/usr/bin/mysql", "-u", "root", "-p<a b>", "runs"},
           {"x", "--db", "mysql", "-p", "3306", "--load", "mysql -p<plum> runs"},
           {"wandb", "login", "<0123456789abcdef0123>"},
           {"x", "--data=https://<ann:plum>@host/x?sig=<pear>&part=2", "", "last"},
       }) {
    Words shown;
    Words masked;
    for (const std::string& word : row) {
      shown.push_back(with_secrets_shown(word));
      masked.push_back(with_secrets_masked(word));
    }
    EXPECT_EQ(masked_command(shown), masked);
    EXPECT_EQ(masked_command(masked), masked);
  }
}

TEST(Secrets, AreMaskedInEveryPartOfAFact) {
  UnmetDependencies unmet;
  unmet.provider.emplace().searched.push_back({"/mnt/ftp://ann:plum@host/lib"});
  Fact fact = unmet;
  mask_secrets(fact);
  EXPECT_EQ(std::get<UnmetDependencies>(fact).provider->searched.at(0).path,
            "/mnt/ftp://MASKED@host/lib");
}

const Words kPieces = {"token",      "--password", "-u",   "=",     ":", " ",  "'",    "\"",
                       "\\",         "://",        "@",    "/",     "?", "(",  ",",    "a",
                       "-----BEGIN", "Bearer",     "hf_",  "key",   "{", "\n", "\xff", "mysql ",
                       "-p",         "https:/",    "/bot", "port:", "[1"};

// A search that is quadratic in a text of this size would take many seconds.
TEST(Secrets, RepetitiveTextTakesLittleTime) {
  for (const std::string& first : kPieces) {
    for (const std::string& second : kPieces) {
      std::string text;
      while (text.size() < 200'000) text += first + second;
      const std::clock_t start = std::clock();
      without_secrets(text);
      EXPECT_LT(std::clock() - start, CLOCKS_PER_SEC / 2) << first << second;
    }
  }
}

TEST(Secrets, NoTextBeforeASecretKeepsItFromBeingMasked) {
  std::mt19937 random(1);
  for (int i = 0; i < 20'000; ++i) {
    std::string text;
    for (size_t count = random() % 8; count > 0; --count)
      text += kPieces[random() % kPieces.size()];
    EXPECT_THAT(without_secrets(text + " x --password plum"), Not(HasSubstr("plum"))) << text;
    EXPECT_THAT(masked_command({text, text, "--password", "plum"}).back(), kSecretMask) << text;
  }
}

// The key and the messages are the bytes 0, 1, 2 and so on, as in the paper on SipHash.
TEST(KeyedHash, GivesThePublishedValuesOfSipHash) {
  constexpr HashKey kKey = {0x0706050403020100, 0x0f0e0d0c0b0a0908};
  const std::string_view bytes("\0\1\2\3\4\5\6\7\10\11\12\13\14\15\16", 15);
  EXPECT_EQ(keyed_hash(kKey, ""), 0x726fdb47dd0e0e31);
  EXPECT_EQ(keyed_hash(kKey, bytes.substr(0, 8)), 0x93f5f5799a932462);
  EXPECT_EQ(keyed_hash(kKey, bytes), 0xa129ca6149be45e5);
}

}  // namespace
}  // namespace tfguard::test
