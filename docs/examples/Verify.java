// Verifies an LMS or XMSS signature with Bouncy Castle.
// Usage: java -cp bcprov.jar Verify.java PUBLIC_KEY.pem IMAGE SIGNATURE

import java.nio.file.Files;
import java.nio.file.Path;
import org.bouncycastle.pqc.crypto.MessageSigner;
import org.bouncycastle.pqc.crypto.lms.HSSPublicKeyParameters;
import org.bouncycastle.pqc.crypto.lms.HSSSigner;
import org.bouncycastle.pqc.crypto.lms.LMSPublicKeyParameters;
import org.bouncycastle.pqc.crypto.util.PublicKeyFactory;
import org.bouncycastle.pqc.crypto.xmss.XMSSPublicKeyParameters;
import org.bouncycastle.pqc.crypto.xmss.XMSSSigner;
import org.bouncycastle.util.io.pem.PemReader;

public class Verify {
  public static void main(String[] files) throws Exception {
    var pem = new PemReader(Files.newBufferedReader(Path.of(files[0]))).readPemObject();
    var key = PublicKeyFactory.createKey(pem.getContent());
    // A key of one level is read as bare LMS, but its signatures are HSS.
    if (key instanceof LMSPublicKeyParameters lms) key = new HSSPublicKeyParameters(1, lms);
    MessageSigner verifier =
        key instanceof XMSSPublicKeyParameters ? new XMSSSigner() : new HSSSigner();
    verifier.init(false, key);
    byte[] image = Files.readAllBytes(Path.of(files[1]));
    boolean isValid = verifier.verifySignature(image, Files.readAllBytes(Path.of(files[2])));
    System.out.println(isValid ? "valid" : "not valid");
    System.exit(isValid ? 0 : 1);
  }
}
