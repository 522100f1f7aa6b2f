import javax.security.sasl.AuthenticationException;
import org.apache.hive.service.auth.PasswdAuthenticationProvider;

/** Stands where a cluster has LDAP. */
public final class Passwords implements PasswdAuthenticationProvider {
  @Override
  public void Authenticate(String user, String password) throws AuthenticationException {
    if (!"ann".equals(user) || !"hush".equals(password)) {
      throw new AuthenticationException("wrong password");
    }
  }
}
