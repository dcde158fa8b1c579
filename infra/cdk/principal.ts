import { Stack } from 'aws-cdk-lib';
import {
  type AddToPrincipalPolicyResult,
  CompositePrincipal,
  type IRole,
  type PolicyStatement,
} from 'aws-cdk-lib/aws-iam';
import { DependencyGroup } from 'constructs';

/** Several roles as one grantee. `CompositePrincipal` alone only names them, and adds nothing to their policies. */
export class RoleGroup extends CompositePrincipal {
  override readonly principalAccount: string;
  readonly #roles: IRole[];

  constructor(roles: IRole[]) {
    super(...roles);
    this.#roles = roles;
    this.principalAccount = Stack.of(roles[0]).account;
  }

  override addToPrincipalPolicy(statement: PolicyStatement): AddToPrincipalPolicyResult {
    const policies = this.#roles.flatMap((role) => role.addToPrincipalPolicy(statement).policyDependable ?? []);
    return { statementAdded: true, policyDependable: new DependencyGroup(...policies) };
  }
}
