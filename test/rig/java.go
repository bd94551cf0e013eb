package rig

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"software.sslmate.com/src/go-pkcs12"
)

// JDK returns the path of a tool of the JDK, such as "java" or "keytool".
func JDK(t T, tool string) string {
	t.Helper()
	return filepath.Join(javaEnv(t), "lib", "jvm", "bin", tool)
}

func javaEnv(t T) string {
	t.Helper()
	return Conda(t, "openjdk=21", "maven=3.9")
}

// Jars returns a folder with the runtime dependencies of
// test/java/poms/NAME.xml. It serves as an entry of a worker's plugin.path.
func Jars(t T, name string) string {
	t.Helper()
	pom := filepath.Join(Root(t), "test", "java", "poms", name+".xml")
	// Connect takes each child of a plugin.path folder for one plugin.
	return install(t, "jars-"+name, []string{readFile(t, pom)}, func(dir string) {
		env := javaEnv(t)
		repository := cacheDir(t, "maven")
		defer lock(t, repository)()
		mvn := exec.Command(filepath.Join(env, "bin", "mvn"), "--batch-mode", "--quiet", "--update-snapshots",
			"--ignore-transitive-repositories", "--file", pom,
			"-Dmaven.repo.local="+repository, "-DincludeScope=runtime", "-DoutputDirectory="+filepath.Join(dir, "lib"),
			"org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies")
		mvn.Env = append(os.Environ(), "JAVA_HOME="+filepath.Join(env, "lib", "jvm"),
			"MAVEN_OPTS=-XX:TieredStopAtLevel=1 "+trustFlags(t)+" "+os.Getenv("MAVEN_OPTS"))
		Output(t, mvn, nil)
	})
}

// trustFlags makes Java trust the authorities in SSL_CERT_FILE, as Go,
// micromamba and pip do. The JDK otherwise knows only its own list.
func trustFlags(t T) string {
	t.Helper()
	bundle := os.Getenv("SSL_CERT_FILE")
	if bundle == "" {
		return ""
	}
	var certs []*x509.Certificate
	for block, rest := pem.Decode([]byte(readFile(t, bundle))); block != nil; block, rest = pem.Decode(rest) {
		// Like x509.CertPool, pass over what Go cannot parse.
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			certs = append(certs, cert)
		}
	}
	store, err := pkcs12.Passwordless.EncodeTrustStore(certs, "")
	Must(t, err)
	path := filepath.Join(t.TempDir(), "trust.p12")
	Must(t, os.WriteFile(path, store, 0o600))
	return "-Djavax.net.ssl.trustStore=" + path
}

// Java returns a command that runs mainClass on Connect's classpath. The class
// is one of test/java (see the package's documentation) or of Kafka itself.
// Pass the command to [Output] or [Start], or attach pipes to it.
func Java(t T, mainClass string, args ...string) *exec.Cmd {
	t.Helper()
	return JVM{}.Command(t, mainClass, args...)
}

// Libraries returns the classpath entry for the jars of a pom.
func Libraries(t T, name string) string { return filepath.Join(Jars(t, name), "lib", "*") }

// JVM describes a Java process.
type JVM struct {
	// Jars names the pom that gives the classpath; the default is "connect".
	Jars string
	// Sources names more classes or packages of test/java for the classpath.
	Sources []string
	// Classpath has more entries for the start of the classpath, such as a connector's [Libraries].
	Classpath []string
	// Flags replace the default ones, which trade peak speed for a quick start.
	Flags []string
}

// Command returns a command that runs mainClass, in UTC and UTF-8.
func (j JVM) Command(t T, mainClass string, args ...string) *exec.Cmd {
	t.Helper()
	if j.Jars == "" {
		j.Jars = "connect"
	}
	if j.Flags == nil {
		j.Flags = []string{"-Xmx1g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"}
	}
	jars := Libraries(t, j.Jars)
	classpath := append(slices.Clone(j.Classpath), jars)
	for _, unit := range j.Sources {
		classpath = append(classpath, compile(t, unit, jars))
	}
	if unit, _, _ := strings.Cut(mainClass, "."); len(sources(t, unit)) > 0 {
		classpath = append(classpath, compile(t, unit, jars))
	}
	cmd := exec.Command(JDK(t, "java"), "-Duser.timezone=UTC", "-Dstdout.encoding=UTF-8",
		"-Dlog4j2.configurationFile="+filepath.Join(Root(t), "test", "java", "log4j2.properties"),
		"-cp", strings.Join(classpath, string(filepath.ListSeparator)))
	cmd.Args = append(cmd.Args, j.Flags...)
	cmd.Args = append(cmd.Args, mainClass)
	cmd.Args = append(cmd.Args, args...)
	return cmd
}

// sources lists the files of a class or package of test/java.
func sources(t T, unit string) []string {
	t.Helper()
	base := filepath.Join(Root(t), "test", "java", unit)
	if exists(base + ".java") {
		return []string{base + ".java"}
	}
	files, err := filepath.Glob(filepath.Join(base, "*.java"))
	Must(t, err)
	return files
}

func compile(t T, unit, classpath string) string {
	t.Helper()
	files := sources(t, unit)
	if len(files) == 0 {
		t.Fatalf("test/java has no class or package %s", unit)
	}
	// A package's service declarations make its plugins known to a worker.
	services, err := filepath.Glob(filepath.Join(Root(t), "test", "java", unit, "META-INF", "services", "*"))
	Must(t, err)
	inputs := []string{classpath}
	for _, file := range append(services, files...) {
		inputs = append(inputs, filepath.Base(file), readFile(t, file))
	}
	return install(t, "classes-"+unit, inputs, func(dir string) {
		// The path and classfile warnings are about other people's jars.
		javac := exec.Command(JDK(t, "javac"), "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC",
			"-Xlint:all,-path,-classfile", "-Werror", "-proc:none", "-cp", classpath, "-d", dir)
		javac.Args = append(javac.Args, files...)
		Output(t, javac, nil)
		if len(services) > 0 {
			Must(t, os.CopyFS(filepath.Join(dir, "META-INF", "services"), os.DirFS(filepath.Dir(services[0]))))
		}
	})
}
