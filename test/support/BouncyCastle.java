// Judges each SCHEME KEY SIGNATURE of its arguments for the messages "hello" and "hullo", and then
// prints such triples of its own for "hello".

import java.security.SecureRandom;
import java.util.Arrays;
import org.bouncycastle.crypto.AsymmetricCipherKeyPair;
import org.bouncycastle.crypto.AsymmetricCipherKeyPairGenerator;
import org.bouncycastle.crypto.CipherParameters;
import org.bouncycastle.crypto.KeyGenerationParameters;
import org.bouncycastle.crypto.digests.SHA256Digest;
import org.bouncycastle.pqc.crypto.MessageSigner;
import org.bouncycastle.pqc.crypto.lms.*;
import org.bouncycastle.pqc.crypto.xmss.*;
import org.bouncycastle.util.Encodable;
import org.bouncycastle.util.encoders.Hex;

public class BouncyCastle {
  static final SecureRandom RANDOM = new SecureRandom();
  static final XMSSParameters XMSS_SET = new XMSSParameters(10, new SHA256Digest());

  static void judge(String scheme, byte[] key, byte[] signature) throws Exception {
    boolean hss = scheme.equals("HSS");
    CipherParameters parameters =
        hss
            ? HSSPublicKeyParameters.getInstance(key)
            : new XMSSPublicKeyParameters.Builder(XMSS_SET).withPublicKey(key).build();
    MessageSigner verifier = hss ? new HSSSigner() : new XMSSSigner();
    verifier.init(false, parameters);
    System.out.printf(
        "%s %b %b%n",
        scheme,
        verifier.verifySignature("hello".getBytes(), signature),
        verifier.verifySignature("hullo".getBytes(), signature));
  }

  static void sign(
      String scheme,
      AsymmetricCipherKeyPairGenerator generator,
      KeyGenerationParameters set,
      MessageSigner signer)
      throws Exception {
    generator.init(set);
    AsymmetricCipherKeyPair pair = generator.generateKeyPair();
    signer.init(true, pair.getPrivate());
    signer.generateSignature("another".getBytes());
    System.out.printf(
        "%s %s %s%n",
        scheme,
        Hex.toHexString(((Encodable) pair.getPublic()).getEncoded()),
        Hex.toHexString(signer.generateSignature("hello".getBytes())));
  }

  public static void main(String[] words) throws Exception {
    for (int i = 0; i < words.length; i += 3) {
      judge(words[i], Hex.decode(words[i + 1]), Hex.decode(words[i + 2]));
    }
    for (int depth : new int[] {1, 8}) {
      LMSParameters[] levels = new LMSParameters[depth];
      Arrays.fill(
          levels,
          new LMSParameters(LMSigParameters.lms_sha256_n32_h5, LMOtsParameters.sha256_n32_w4));
      sign(
          "HSS",
          new HSSKeyPairGenerator(),
          new HSSKeyGenerationParameters(levels, RANDOM),
          new HSSSigner());
    }
    sign(
        "XMSS",
        new XMSSKeyPairGenerator(),
        new XMSSKeyGenerationParameters(XMSS_SET, RANDOM),
        new XMSSSigner());
    sign(
        "XMSSMT",
        new XMSSMTKeyPairGenerator(),
        new XMSSMTKeyGenerationParameters(new XMSSMTParameters(20, 4, new SHA256Digest()), RANDOM),
        new XMSSMTSigner());
  }
}
