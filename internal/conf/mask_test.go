package conf

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

// secretTexts have a secret at each %, and nowhere else.
var secretTexts = []string{
	`redis://:%@cache:6379/0 postgres://shop:%@db/orders`,
	`shop:%@tcp(db:3306)/orders?parseTime=true`,
	`cannot open "shop:%@unix(/run/mysql.sock)/orders"`,
	`dsn=shop:%@/orders`,
	`shop:%@db:5432/orders`,
	`shop:%@(db:3306)/o`,
	`a:%@tcp(one)/o,b:%@tcp(two)/o?user=a@b/c`,
	`12:00:07 main.go:42 db:primary opens shop:%@tcp(db)/o`,
	`scott/%@db:1521/orcl`,
	`sqlplus scott/%@//db/orcl and url=scott/%@db:1600:orcl`,
	`scott/%@(DESCRIPTION=(ADDRESS=(HOST=db)))`,
	`jdbc:oracle:thin:scott/%@db:1521/orcl`,
	`jdbc:oracle:thin:shop/%@orders`,
	`curl -u user:% https://example.com:8443/a`,
	`curl -sSu 1234:% -Uproxy:% example.com`,
	`["curl", "-u", "user:%"]`,
	`fetch --user user:% --proxy-user=me@example.com:% -v`,
	`jdbc:mysql://db:3306/orders?password=%;user=a@b`,
	`jdbc:mysql://db/orders?user=shop&pwd=%&ssl=true`,
	`https://maps.example.com/v1?key=%&sig=%&zoom=3`,
	`Server=db;Pwd={%};User Id=shop`,
	`AccountName=shop;AccountKey=%;`,
	`host=db password='%' dbname=orders`,
	`db.pass = %`,
	`-Djavax.net.ssl.keyStorePassword=% -Ddb.pwd=% -Xmx1g`,
	`main.py --db-pass % --verbose`,
	`curl -H "Authorization: %" -H "X-Api-Key: %" example.com`,
	`{"user": "shop", "db.pwd": "%", "port": 1}`,
	`error="bad {\"token\":\"%\"}"`,
	`conf {"db.password" "%", "topology.workers" 2}`,
	`conf {db.password=%, ui.pass=null, topology.workers=2}`,
	"-----BEGIN RSA PRIVATE KEY-----%-----END RSA PRIVATE KEY-----",

	`http://example.com:8080/@shop http://[::1]:8080/a@b`,
	`s3://bucket/folder?credentials=role`,
	`alice@EXAMPLE.COM runs storm@2.8.3 as user:alice@EXAMPLE.COM`,
	`key=user bypass=cache password= tokens=3`,
	`go get a/b@v1.2.3 github.com/a/b@v0.0.0-20260131120000-0123456789ab actions/checkout@v4 a/b@main/c`,
	"main.run(0x1)\n\t/go/pkg/mod/github.com/a/b@v1.2.3/c.go:1521 +0x1d\n\tgithub.com/a/b@v1.2.3/c.go:42",
	`file:/go/pkg/mod/a/b@v1.2.3/c.go C:/go/pkg/mod/a/b@v1.2.3/c.go`,
	`at java.base@17.0.2/java.lang.Thread.run(Thread.java:833) in java.base/java.lang.Object@1b6d3586`,
	`library/nginx@sha256:1521ab34cd56ef78 nginx:1.27@sha256:12ab34cd56ef78 ghcr.io/a/b:v1@sha256:0123456789`,
	`/var/mail/alice@example.com img/logo@2x.png sales/bob@example.com mailto:bob@example.com git@example.com:a/b.git`,
	`storm/nimbus.example.com@EXAMPLE.COM:6627 HTTP/_HOST@EXAMPLE.COM`,
	`jdbc:oracle:thin:@db:1521/orcl jdbc:oracle:thin:@//db:1521/orcl`,
	`error: cannot open root@tcp(db:3306)/o`,
	`12:00:07 opens root@tcp(db)/o`,
	`main.go:42 opens root@tcp(db)/o`,
	`docker run --user 1000:1000 -u 0:0 --user $(id -u):$(id -g) curlimages/curl`,
	`rsync -u host:/logs . && date -u +H:M`,
	`curl -u user --user-agent a:b --url http://example.com:80/`,
}

func TestSecretsInTextsAreHiddenAndNoMore(t *testing.T) {
	check := func(form, secret string) {
		t.Helper()
		text, want := strings.ReplaceAll(form, "%", secret), strings.ReplaceAll(form, "%", Hidden)
		if got := MaskedText(text); got != want || MaskedText(got) != want || Masked(Config{"k": text})["k"] != want {
			t.Errorf("%s became %s, and as a setting %s", text, got, Masked(Config{"k": text})["k"])
		}
	}
	for _, form := range secretTexts {
		for _, secret := range []string{"hush", "p@ss:word", "a/b+c&d;e"} {
			check(form, secret)
		}
	}
	check(`https://%@git.example.com/shop`, "hush")
	for _, form := range []string{`shop:%@tcp(db)/o`, `mysql://shop:%@tcp(db)/o`, `shop:%@(db:3306)/o`, `shop:%@/o`, `shop:%@db:3306/o`, `scott/%@db:1521/orcl`} {
		check(form, "p@ss/hush")
	}
	for _, form := range []string{
		`shop:%@tcp(db)/o`, `12:00:07 main.go:42 cannot open shop:%@(db:3306)/o: refused`, `dsn="first.last:%@unix(/run/mysql.sock)/o"`,
		`curl -u 'user:%' a`, `curl --user "user:%" a`, `curl -u user:'%' a`, `error="curl -u \"user:%\" a"`,
	} {
		check(form, "two words")
		check(form, "a p@ss/and  some more ")
	}
	check(`scott/%@db:1521/orcl`, `"two words"`)
	check(`Proxy-Authorization: %`, "Basic aHVzaA==")
	check(`{Authorization=%, Accept=text}`, "Bearer hush")
}

func TestAnErrorAboutASecretsKeyStaysReadable(t *testing.T) {
	const text = "ui.https.keystore.password: the store does not open"
	if got := MaskedText(text); got != text {
		t.Errorf("it became %s", got)
	}
}

func TestSecretsInSettingsAreHiddenAndNoMore(t *testing.T) {
	for _, form := range []string{
		`{"topology.environment":{"MAPS_API_KEY":"%","PGPASS":"%"}}`,
		`{"db.pass":"%","db.pwd":"%","db.pwd.replica":"%","dbPass2":"%","redis.auth":"%","ssl.passphrase":"%"}`,
		`{"basic.auth.user.info":"%","gcp.credentials":"%","jwt.signing-key":"%"}`,
		`{"http":[{"headers":{"Accept":"text","Authorization":"%","Cookie":"%","X-Auth-Token":"%"}}]}`,
		`{"headers":[{"name":"Authorization","value":"%"},{"name":"Accept","value":"text"},["Authorization","Bearer %"]]}`,
		`{"args":["--password","%","--user","shop"],"fields":["password","user"]}`,
		`{"a":["curl","-u","shop:%"],"b":["fetch","--user","shop:%"],"c":["docker","--user","0:0"],"d":["rsync","-u","host:logs"]}`,
		`{"weights":{"redis://:%@cache":1},"yaml":"user: shop\npassword: %\nport: 1"}`,
		`{"cache.bypass":"all","db.password":null,"partition.key":"user","smtp.auth":true,"storm.thrift.tokens":3}`,
		`{"topology.auto-credentials":["AutoTGT"]}`,
	} {
		var cfg Config
		err := cfg.UnmarshalJSON([]byte(strings.ReplaceAll(form, "%", "p@ss:word")))
		if got, _ := json.Marshal(Masked(cfg)); err != nil || string(got) != strings.ReplaceAll(form, "%", Hidden) {
			t.Errorf("%s became %s, %v", form, got, err)
		}
	}
}

// Clients act on the masked configurations that Nimbus gives them.
func TestMaskingKeepsTheDefaults(t *testing.T) {
	if masked := Masked(Defaults()); !reflect.DeepEqual(masked, Defaults()) {
		t.Errorf("the defaults became %v", masked)
	}
}

func FuzzMaskedText(f *testing.F) {
	for _, text := range secretTexts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got := maskSetting(text); got != text && !strings.Contains(got, Hidden) {
			t.Errorf("%q became %q", text, got)
		}
	})
}
