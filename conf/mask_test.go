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
	check(`jdbc:oracle:thin:shop/%@orders`, "hush")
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
